// Picking, making and renaming tags. `onTags` says what to do with the rater's changes.

import { $, button, counted, make } from "./dom.js";

const field = $("tag");
const folded = (name) => name.trim().replace(/\s+/g, " ").toLocaleLowerCase();
let own = [];
let known = [];
let marked = -1;
let handlers;

export const onTags = (given) => (handlers = given);

// Tags that fit what is typed, best first, and then the typed words as a new tag.
function options() {
  const typed = folded(field.value);
  const rank = (name) => (folded(name) === typed ? -1 : folded(name).indexOf(typed));
  const fitting = known.map((tag) => tag.name).filter((name) => folded(name).includes(typed));
  const offered = fitting.filter((name) => typed || !own.includes(name));
  offered.sort((one, other) => rank(one) - rank(other));
  const isNew = typed && !fitting.some((name) => folded(name) === typed);
  return [...offered.map((name) => ({ name })), ...(isNew ? [{ name: field.value.trim(), isNew }] : [])];
}

function add(name) {
  field.value = "";
  marked = -1;
  const isOwn = own.some((tag) => folded(tag) === folded(name));
  if (isOwn) draw();
  else handlers.change([...own, name]);
}

function draw() {
  $("item-tags").replaceChildren(...own.map((name) => {
    const remove = button(() => handlers.change(own.filter((tag) => tag !== name)), name, " \u00d7");
    return Object.assign(remove, { ariaLabel: `Remove ${name}` });
  }));
  $("tag-options").replaceChildren(...options().map(({ name, isNew }, place) => {
    const option = button(() => add(name), isNew ? make("i", "", "New tag: ") : "", name);
    return Object.assign(option, { id: `tag-${place}`, role: "option", tabIndex: -1, ariaSelected: place === marked });
  }));
  field.placeholder = own.length ? "" : known.length ? "Pick one, or make one" : "Name this kind of failure";
  field.setAttribute("aria-activedescendant", marked < 0 ? "" : `tag-${marked}`);
  $(`tag-${marked}`)?.scrollIntoView({ block: "nearest" });
}

export function showTags(ofItem, ofAll) {
  const chosen = options()[marked]?.name; // a teammate's new tag must not move the mark
  [own, known] = [ofItem, ofAll];
  marked = options().findIndex((option) => option.name === chosen);
  $("edit-tags").hidden = !known.length;
  draw();
}

// Words that were typed and not entered are a tag too.
export function addTypedTag() {
  if (field.value.trim()) add(field.value.trim());
}

// Whether the key was one of the field's own.
export function tagKey(key) {
  const count = options().length;
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (step && count) {
    marked = marked < 0 && step < 0 ? count - 1 : (marked + step + count) % count;
    draw();
  } else if ((key === "Enter" || key === ";") && marked >= 0) add(options()[marked].name);
  else if (key === "Enter") handlers.done();
  else if (key === "Backspace" && !field.value && own.length) handlers.change(own.slice(0, -1));
  else if (key === "Escape") {
    Object.assign(field, { value: "" }).blur();
    marked = -1;
    draw();
  } else return false;
  return true;
}

field.oninput = () => {
  if (field.value.includes(";")) field.value = field.value.replaceAll(";", ""); // it parts tags in a table
  marked = field.value.trim() ? 0 : -1;
  draw();
};
// A click on a tag leaves the cursor in the field.
$("tag-options").onmousedown = (event) => event.preventDefault();

function showNames(focused) {
  $("tag-names").replaceChildren(...known.map(({ name, count, can_rename: canRename }) => {
    const input = Object.assign(make("input", ""), {
      value: name, ariaLabel: `Name of ${name}`, maxLength: 60, required: true, disabled: !canRename,
    });
    const uses = make("small", "", canRename ? counted(count, "item") : "only the lead can rename it");
    const row = make("form", "row", input, uses);
    row.onsubmit = (event) => (event.preventDefault(), rename(name, input.value.trim()));
    return row;
  }));
  const inputs = [...$("tag-names").querySelectorAll("input:enabled")];
  const input = inputs.find((each) => folded(each.value) === folded(focused)) ?? inputs[0];
  input?.focus();
  input?.select();
}

async function rename(name, to) {
  if (!to || to === name) return;
  const refusal = await handlers.rename(name, to);
  $("renamed").textContent = refusal || `"${name}" is now "${to}".`;
  showNames(refusal ? name : to);
}

export function editTags() {
  if (!known.length) return;
  $("renamed").textContent = "";
  $("renaming").showModal();
  showNames(options()[marked]?.name ?? "");
}

$("edit-tags").onclick = editTags;
