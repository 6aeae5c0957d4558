// What a rater does to the item on screen. An answer shows at once and is saved in the
// background; which item comes next is the server's to say.

import { $ } from "./dom.js";
import { showItem } from "./item.js";
import { showProgress, showScreen } from "./progress.js";
import { showQuestions } from "./rubric.js";
import { ask, isIdle, keep, leave, post, save, saveLeftovers } from "./server.js";
import { addTypedTag, onTags, showTags } from "./tags.js";

// Nobody reads an item this fast, so a label that comes sooner was meant for the one before.
const GLANCE_MS = 400;
// The same answer again this soon is a double press, and not meant for the next criterion.
const DOUBLE_PRESS_MS = 250;
const [HEARTBEAT_MS, WAITING_MS] = [3000, 1000];
const { at: lastPlace, ...seat } = JSON.parse(sessionStorage.getItem(location.pathname)) ?? {
  rater: "",
  view: "label",
};
let rubric;
export let card = null;
// Where the page is going: "on" to an item that may be new, or "back" to one that was seen.
export let heading = null;
let glance = null;
let latest = {};
let draft = null; // where the browser keeps a note that has not been sent
let isRetyping = false;
let wantsTags = false;
let raw = false;

const here = () => ({ ...seat, at: card.at, key: card.key });
const isComplete = () => card.questions.every((question) => question.label);
const needsReason = () =>
  rubric.explain_failures && seat.view === "label" && card.questions.some(({ label }) => label === "fail");
export const choices = () => rubric.criteria.find(({ name }) => name === card.active).choices;

function say(text, isWarning = false) {
  Object.assign($("saved"), { textContent: text, className: isWarning ? "warning" : "" });
}

function complain(text) {
  Object.assign($("problem"), { hidden: !text, textContent: text });
}

function markBusy() {
  document.body.ariaBusy = Boolean(heading || glance);
}

function waitAGlance() {
  clearTimeout(glance);
  glance = setTimeout(() => ((glance = null), markBusy()), GLANCE_MS);
  markBusy();
}

function draw() {
  showProgress(card);
  showScreen(card, seat.view);
  $("undo").disabled = !card.can_undo;
  $("back").disabled = card.before === null;
  $("skip").disabled = $("raw").disabled = card.at === null;
  if (card.at === null) return;
  $("again").hidden = !(card.again && rubric.loop);
  $("next").hidden = !isComplete() || heading === "on";
  $("note").placeholder = needsReason() ? "What went wrong?" : "Optional";
  $("tagging").hidden = !(needsReason() || wantsTags || card.item_tags.length);
  showTags(card.item_tags, card.tags);
  showQuestions(rubric, card, { isRuling: seat.view === "adjudicate", choose, activate });
}

function show(next) {
  const isOther = next.key !== card?.key || next.rater !== card.rater || $("work").hidden;
  if (isOther) keepNote();
  card = next;
  seat.rater = localStorage.rater = card.rater;
  sessionStorage.setItem(location.pathname, JSON.stringify({ ...seat, at: card.at }));
  $("welcome").hidden = true;
  $("work").hidden = $("who").hidden = false;
  $("views").hidden = !rubric.lead || Boolean(card.outcome);
  $("who").textContent = seat.rater;
  $("who").disabled = Boolean(card.outcome);
  for (const tab of $("views").children) tab.ariaCurrent = tab.dataset.view === seat.view;
  if (!draft) $("note").value = card.note;
  isRetyping = isComplete();
  if (isOther) wantsTags = false;
  draw();
  if (!isOther || card.at === null) return;
  $("rubric").scrollTop = 0;
  showItem(card.texts, raw);
}

// The answer to a request that stays on the item. A later request would make it stale.
function absorb(answer) {
  if (answer.outcome) return end(answer);
  if (answer.key !== card.key || !isIdle()) return;
  card = { ...answer, active: card.active };
  draw();
}

function end(status) {
  keepRemarks();
  show({ ...card, ...status, at: null, before: null, can_undo: false });
}

// Puts the item back as the server has it.
async function restore() {
  const answer = card && (await ask("card", { ...seat, at: card.at }).catch(() => null));
  if (answer && isIdle()) show(answer);
}

async function settle(request, failure) {
  try {
    const answer = await request;
    if (answer) return answer;
    say("");
  } catch (error) {
    complain(failure + error.message);
    say("");
  }
  if (!$("work").hidden) await restore();
  return null;
}

async function move(direction, request, failure = "") {
  heading = direction;
  markBusy();
  const answer = await settle(request, failure);
  // The rater began a note on the item that was about to go, so it stays.
  const stays = direction === "on" && card.at !== null && (draft || $("remarks").matches(":focus-within"));
  heading = null;
  if (answer && (!stays || answer.outcome)) show(answer);
  else if (answer) ask("card", { ...seat, at: card.at }).then(absorb, () => {});
  clearTimeout(glance);
  glance = null;
  if (direction === "on") waitAGlance();
  markBusy();
  dispatchEvent(new Event("arrived"));
  return answer;
}

const remarks = () => ({ ...here(), note: $("note").value, tags: card.item_tags });

function keepNote() {
  if (!draft) return;
  const saving = save("note", remarks(), draft);
  const [key, note] = [card.key, $("note").value];
  draft = null;
  saving.then(absorb, (error) => {
    complain(`The note was not saved. ${error.message} It said: ${note}`);
    if (card.key === key) draft ??= keep("note", remarks());
  });
}

function keepRemarks() {
  if (card?.at == null) return;
  addTypedTag();
  keepNote();
}

function setTags(tags) {
  card.item_tags = tags;
  draft = keep("note", remarks(), draft);
  keepNote();
  draw();
}

function go(direction, route, fields) {
  if (heading || card?.outcome) return null;
  document.activeElement.blur();
  keepRemarks();
  draft = null;
  complain("");
  say("");
  return move(direction, ask(route, { ...seat, ...fields }));
}

export function activate(name) {
  latest = {};
  card.active = name;
  draw();
}

export function stepCriterion(step) {
  const names = card.questions.map((question) => question.criterion);
  activate(names[(names.indexOf(card.active) + step + names.length) % names.length]);
}

// A finished item is retyped from criterion to criterion. Otherwise the next without a label is due.
function advanceCriterion() {
  const place = card.questions.findIndex((question) => question.criterion === card.active);
  const later = [...card.questions.slice(place + 1), ...card.questions.slice(0, place + 1)];
  card.active = (later.find((question) => !question.label) ?? later[0]).criterion;
  if (isRetyping && later.length > 1 && later[0] === card.questions[0]) waitAGlance();
}

export async function choose({ label, word }, time = performance.now()) {
  const isDouble = label === latest.label && card.key === latest.key && time - latest.time < DOUBLE_PRESS_MS;
  if (isDouble && !heading && card.active !== latest.criterion) waitAGlance();
  if (heading || glance) {
    if (glance) waitAGlance(); // the rest of a burst of keys is no better meant
    return say(`Ignored "${word}": ${heading ? "the next item is not here yet" : "too soon after the last"}`, true);
  }
  complain("");
  const criterion = card.active;
  latest = { label, time, criterion, key: card.key };
  card.questions.find((question) => question.criterion === criterion).label = label;
  // Tags name what went wrong, and would be counted.
  if (rubric.explain_failures && label === "pass" && card.item_tags.length) setTags([]);
  keepRemarks();
  const stay = Boolean(label) && (isRetyping || !isComplete() || needsReason());
  const saving = save("label", { ...here(), criterion, label, stay });
  const saved = () => $("saved").matches(".warning") || say(label ? `Saved: ${word}` : "Withdrawn");
  say("Saving\u2026");
  card.can_undo = true;
  if (!stay) {
    document.activeElement.blur();
    const moving = move("on", saving, "Not saved. ");
    draw();
    return (await moving) && saved();
  }
  advanceCriterion();
  draw();
  if (needsReason() && label === "fail") $("note").focus();
  const answer = await settle(saving, "Not saved. ");
  if (answer && isIdle()) saved();
  if (answer) absorb(answer);
}

export const skip = () => card.at !== null && go("on", "skip", here());
export const back = () => card.before !== null && go("back", "card", { at: card.before });
export const next = () => card.at !== null && isComplete() && go("on", "card");

export async function undo() {
  if (card.can_undo && (await go("back", "undo"))) say("Undone");
}

export function toggleRaw() {
  $("raw").ariaPressed = raw = !raw;
  showItem(card.texts, raw);
}

export function writeTags() {
  wantsTags = true;
  draw();
  $("tag").focus();
}

export function finishNote() {
  if ($("tagging").hidden) $("note").blur();
  else $("tag").focus();
}

async function rename(tag, to) {
  try {
    const answer = await ask("rename", { ...seat, at: card.at, tag, to });
    if (!answer) return "Nothing was merged.";
    absorb(answer);
    return "";
  } catch (error) {
    return error.message;
  }
}

// Tells the server that the rater is still there, and hears of new items and of the end.
async function listen() {
  const before = card;
  if (card && isIdle() && !$("work").hidden) {
    const status = await post("status", { ...seat, at: card.at }).catch(() => null);
    if (status && card === before && isIdle()) hear(status);
  }
  if (!card?.outcome) setTimeout(listen, card?.state === "waiting" ? WAITING_MS : HEARTBEAT_MS);
}

function hear(status) {
  if (status.outcome) return end(status);
  if (card.at === null && status.state !== card.state) return go("on", "card");
  const { done, total, team_done, left, fewest, message, tags } = status;
  const hasNewTags = JSON.stringify(tags) !== JSON.stringify(card.tags);
  const hasNewMessage = message !== card.message;
  Object.assign(card, { done, total, team_done, left, fewest, message, tags });
  showProgress(card);
  if (hasNewMessage) showScreen(card, seat.view);
  if (hasNewTags && card.at !== null) showTags(card.item_tags, tags);
}

export function welcome() {
  if (heading) return;
  keepRemarks();
  $("work").hidden = $("views").hidden = $("who").hidden = true;
  $("welcome").hidden = false;
  $("name").value ||= localStorage.rater ?? "";
  $("name").focus();
  $("name").select();
  markBusy();
}

export async function sitDown(rater, at) {
  if (heading) return;
  seat.rater = rater;
  if (!(await go("back", "card", { at }))) welcome();
}

export async function switchView(view) {
  if (heading) return;
  keepRemarks();
  seat.view = view;
  card.key = null; // a pair may lie the other way round
  await go("back", "card");
}

export async function start() {
  rubric = await settle(ask("rubric"), "");
  if (!rubric) return;
  $("rubric-name").textContent = rubric.name;
  if (!rubric.lead) seat.view = "label";
  const refused = (await saveLeftovers(rubric.name)).filter((outcome) => outcome.reason);
  const rater = seat.rater || rubric.rater;
  if (rater) await sitDown(rater, lastPlace);
  else welcome();
  if (refused.length) complain(`Something that you typed earlier was not saved. ${refused[0].reason.message}`);
  setTimeout(listen, WAITING_MS);
}

onTags({ change: setTags, done: () => (isComplete() ? next() : $("tag").blur()), rename });
$("note").oninput = () => (draft = keep("note", remarks(), draft));
$("note").onblur = keepNote;
addEventListener("pagehide", () => card && !card.outcome && leave(seat));
