// The server holds all state: it orders the items, swaps the pairs and says what comes next.
// Text reaches the page only as text nodes.

const $ = (id) => document.getElementById(id);
const seat = { rater: "", view: "label" };
const drafts = new Map(); // notes on items that have no label yet
let rubric, card, active;
let busy = false;
let queue = Promise.resolve();

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function button(action, ...children) {
  return Object.assign(make("button", "", ...children), { type: "button", onclick: action });
}

async function ask(route, fields = {}) {
  const reply = await fetch(route, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...seat, ...fields }),
  }).catch(() => {
    throw new Error("The server has stopped. Start it again and open the address that it prints.");
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error);
  return answer;
}

// Requests go one at a time, so that a note never overtakes a label.
function inTurn(work, failure) {
  queue = queue.then(work).then(
    () => ($("problem").hidden = true),
    (error) => Object.assign($("problem"), { hidden: false, textContent: failure + error.message }),
  );
  return queue;
}

// A key pressed while the page waits is dropped: it would label an item that nobody has seen.
async function move(route, fields, said = "") {
  if (busy) return;
  busy = true;
  document.body.ariaBusy = true;
  await inTurn(async () => show(await ask(route, fields), said), said ? "Not saved. " : "");
  document.body.ariaBusy = busy = false;
}

const choicesOf = (name) => rubric.criteria.find((criterion) => criterion.name === name);
const wordFor = (name, label) => choicesOf(name).choices.find((c) => c.label === label).word;
const draftKey = () => JSON.stringify([seat.rater, seat.view, card.at]);

function choose({ label, word }) {
  move("label", { at: card.at, criterion: active, label, note: $("note").value }, `Saved: ${word}`);
}

function keepNote() {
  const fields = { ...seat, at: card.at, note: $("note").value };
  drafts.set(draftKey(), fields.note);
  if (card.questions.some((question) => question.label)) {
    inTurn(() => ask("note", fields), "The note was not saved. ");
  }
}

function showQuestion({ criterion: name, label, votes }) {
  const { question, choices } = choicesOf(name);
  const group = (className, members) =>
    make("div", `choices ${className}`, ...members.map((choice) => {
      const key = choice.key ? make("kbd", "", choice.key.toUpperCase()) : "";
      const point = choice.key === choice.label ? "" : `${choice.word}: `;
      const text = choice.anchor ? point + choice.anchor : choice.word;
      const element = button(() => choose(choice), key, text);
      return Object.assign(element, { ariaPressed: choice.label === label, title: choice.meaning });
    }));
  const scale = choices.filter((choice) => choice.on_scale);
  const said = votes.map((vote) =>
    make("li", "", vote.rater, make("b", "", wordFor(name, vote.label)),
      vote.note ? make("q", "", vote.note) : ""));
  const answer = make("span", "answer", label ? wordFor(name, label) : "");
  return make("fieldset", name === active ? "active" : "",
    make("legend", "", button(() => activate(name), name, answer)),
    make("p", "question", question),
    said.length ? make("ul", "votes", ...said) : "",
    group(scale.some((choice) => choice.anchor) ? "anchored" : "", scale),
    group("other", choices.filter((choice) => !choice.on_scale)));
}

function activate(name) {
  active = name;
  $("criteria").replaceChildren(...card.questions.map(showQuestion));
  // Beside the item the rubric scrolls on its own, and a later criterion may be out of sight.
  const [panel, open] = [$("rubric"), $("criteria").querySelector(".active")];
  panel.scrollTop = open ? open.offsetTop + open.offsetHeight - panel.clientHeight : 0;
}

function showText({ field, title, text }) {
  const kind = { output: "judged", output_a: "judged side", output_b: "judged side" }[field] ?? "";
  const body = Object.assign(make("p", "", text), { dir: "auto" });
  return make("article", `card ${kind}`, make("h2", "", title), body);
}

function showFinished() {
  const [heading, advice] = $("finished").children;
  const nothing = seat.view === "label" ? "Nothing to label" : "Nothing to adjudicate";
  heading.textContent = card.total ? "All done" : nothing;
  advice.textContent = card.total
    ? `Every label is saved in ${card.file}. You can close this page.`
    : seat.view === "label"
      ? "You have labelled all of these items elsewhere."
      : "Items appear here when raters disagree on them.";
}

function show(next, said) {
  if (next.at !== card?.at) window.scrollTo(0, 0);
  card = next;
  const finished = card.at === null;
  $("welcome").hidden = true;
  $("work").hidden = $("views").hidden = $("who").hidden = false;
  $("finished").hidden = !finished;
  $("texts").hidden = $("rubric").hidden = finished;
  $("who").textContent = seat.rater;
  sessionStorage.setItem("rater", seat.rater);
  for (const tab of $("views").children) tab.ariaCurrent = tab.dataset.view === seat.view;
  Object.assign($("bar"), { max: card.total || 1, value: card.done });
  $("progress").textContent = `${card.done.toLocaleString()} of ${card.total.toLocaleString()} done`;
  $("saved").textContent = said;
  $("undo").disabled = !card.can_undo;
  $("back").disabled = card.before === null;
  $("skip").disabled = finished;
  $("texts").replaceChildren(...card.texts.map(showText));
  $("note").value = drafts.get(draftKey()) ?? card.note;
  activate(card.active);
  if (finished) showFinished();
}

function welcome() {
  $("work").hidden = $("views").hidden = $("who").hidden = true;
  $("welcome").hidden = false;
  $("name").select();
}

function stepCriterion(step) {
  const names = card.questions.map((question) => question.criterion);
  activate(names[(names.indexOf(active) + step + names.length) % names.length]);
}

function actionFor(key) {
  const general = { u: "undo", arrowleft: "back", arrowright: "skip" }[key];
  if (general) return () => $(general).click();
  if (card.at === null) return null;
  if (key === "n") return () => $("note").focus();
  const step = { j: 1, k: -1 }[key];
  if (step) return () => stepCriterion(step);
  const choice = choicesOf(active).choices.find((candidate) => candidate.key === key);
  return choice && (() => choose(choice));
}

document.addEventListener("keydown", (event) => {
  if ($("work").hidden || event.isComposing) return;
  if (event.target === $("note")) {
    if (event.key === "Escape" || (event.key === "Enter" && !event.shiftKey)) {
      event.preventDefault();
      $("note").blur();
    }
    return;
  }
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = actionFor(event.key.toLowerCase());
  if (action) {
    event.preventDefault();
    action();
  }
});

$("welcome").onsubmit = (event) => {
  event.preventDefault();
  seat.rater = $("name").value.trim();
  $("name").blur();
  move("card");
};
for (const tab of $("views").children) {
  tab.onclick = () => {
    if (busy) return;
    seat.view = tab.dataset.view;
    move("card");
  };
}
$("who").onclick = welcome;
$("note").onchange = keepNote;
$("undo").onclick = () => {
  drafts.clear();
  move("undo", {}, "Undone");
};
$("back").onclick = () => move("card", { at: card.before });
$("skip").onclick = () => move("card", { at: card.after });

await inTurn(async () => (rubric = await ask("rubric")), "");
if (rubric) {
  $("rubric-name").textContent = rubric.name;
  $("description").textContent = rubric.description;
  seat.rater = sessionStorage.getItem("rater") ?? rubric.rater ?? "";
  if (seat.rater) move("card");
  else welcome();
}
