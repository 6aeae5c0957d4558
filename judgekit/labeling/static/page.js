// The keys and buttons, and what each does.

import { $ } from "./dom.js";
import { foldAll } from "./item.js";
import * as labelling from "./labelling.js";
import { nextFailure, nextPart, scrollLines, scrollPages, scrollToEnd } from "./reading.js";
import { editTags, tagKey } from "./tags.js";
import { zoomInto } from "./zoom.js";

const DOUBLE_TAP_MS = 350;
const showKeys = () => $("keys").showModal();
// These may be held down.
const SCROLLING = {
  arrowdown: () => scrollLines(1),
  arrowup: () => scrollLines(-1),
  pagedown: () => scrollPages(1),
  pageup: () => scrollPages(-1),
  " ": ({ shiftKey }) => scrollPages(shiftKey ? -1 : 1),
  end: () => scrollToEnd(1),
  home: () => scrollToEnd(-1),
  ".": () => nextPart(1),
  ",": () => nextPart(-1),
};
const ANYWHERE = { u: labelling.undo, arrowleft: labelling.back, "?": showKeys };
const ON_AN_ITEM = {
  ...SCROLLING,
  arrowright: labelling.skip,
  enter: labelling.next,
  j: () => labelling.stepCriterion(1),
  k: () => labelling.stepCriterion(-1),
  n: () => $("note").focus(),
  "#": labelling.writeTags,
  f2: editTags,
  v: labelling.toggleRaw,
  "!": nextFailure,
  "/": foldAll,
  "+": () => zoomInto(),
  "=": () => zoomInto(),
};
let held = [];
let lastTap = -Infinity;

function actionFor(key) {
  if (labelling.card.at === null) return ANYWHERE[key];
  const choice = labelling.choices().find((candidate) => candidate.key === key);
  return ANYWHERE[key] ?? ON_AN_ITEM[key] ?? (choice && (({ timeStamp }) => labelling.choose(choice, timeStamp)));
}

// Whether the key did something other than write in the field.
function fieldKey(field, { key, shiftKey, repeat }) {
  if (repeat && (key === "Enter" || (key === "Backspace" && !field.value))) return true;
  if (key === "F2") editTags();
  else if (field === $("tag")) return tagKey(key);
  else if (key === "Escape") field.blur();
  else if (key === "Enter" && !shiftKey) labelling.finishNote();
  else return false;
  return true;
}

// Whether the page took the key.
function press(event) {
  const key = event.key.toLowerCase();
  const focused = document.activeElement;
  if (focused.matches("#note, #tag")) return fieldKey(focused, event);
  if (focused.matches("button, summary") && (key === "enter" || key === " ")) return false;
  // Keys that follow Undo or Previous are meant for the item that comes back, so they wait for it.
  const turnsBack = labelling.heading && (key === "u" || key === "arrowleft");
  if (held.length || turnsBack || labelling.heading === "back") {
    if (key === "tab" || /^f\d/.test(key)) return false;
    if (!event.repeat && $("offline").hidden) held.push(event);
    return true;
  }
  const action = actionFor(key);
  if (action && (!event.repeat || key in SCROLLING)) action(event);
  return Boolean(action);
}

addEventListener("arrived", () => {
  for (const event of held.splice(0)) {
    const field = document.activeElement;
    if (press(event) || !field.matches("#note, #tag") || [...event.key].length > 1) continue;
    field.value += event.key;
    field.dispatchEvent(new Event("input"));
  }
});

document.addEventListener("keydown", (event) => {
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if ($("work").hidden || event.isComposing || isShortcut || document.querySelector("dialog[open]")) return;
  if (press(event)) event.preventDefault();
});

// The second click of a double one would land on the next question. And a button that kept the
// focus after a click would be pressed again by each Space.
document.addEventListener("click", (event) => {
  const pressed = event.target.closest("#work :is(button, summary), header button");
  if (!pressed || !event.detail) return;
  pressed.blur();
  const isTouch = event.pointerType === "touch";
  const isSecond = event.detail > 1 || (isTouch && event.timeStamp - lastTap < DOUBLE_TAP_MS);
  lastTap = event.timeStamp;
  if (isSecond && pressed.matches(".choices button, .ruling button, #undo, #next")) event.stopPropagation();
}, { capture: true });

$("welcome").onsubmit = (event) => {
  event.preventDefault();
  labelling.sitDown($("name").value.trim());
};
for (const tab of $("views").children) tab.onclick = () => labelling.switchView(tab.dataset.view);
for (const close of document.querySelectorAll("[data-close]")) close.onclick = () => close.closest("dialog").close();
$("who").onclick = labelling.welcome;
$("undo").onclick = labelling.undo;
$("raw").onclick = labelling.toggleRaw;
$("back").onclick = labelling.back;
$("skip").onclick = labelling.skip;
$("next").onclick = labelling.next;
$("show-keys").onclick = showKeys;

labelling.start();
