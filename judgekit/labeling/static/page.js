// The server holds all state: it orders the items, swaps the pairs and says what comes next.
// Text reaches the page only as text nodes.

const DOUBLE_TAP_MS = 350;
const $ = (id) => document.getElementById(id);
// A reload comes back to the same place. The path is new with each server, which starts afresh.
const { at: lastPlace, ...seat } = JSON.parse(sessionStorage.getItem(location.pathname)) ?? {
  rater: "",
  view: "label",
};
let rubric, card, active;
let raw = false;
let lastTap = -Infinity;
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
  if (!answer.confirm) return answer;
  return confirm(answer.confirm) ? ask(route, { ...fields, confirmed: true }) : null;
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
  await inTurn(async () => {
    const next = await ask(route, fields);
    if (next && route === "label") sessionStorage.removeItem(draftKey());
    show(next ?? (await ask("card", { at: card.at })), next ? said : "", route === "card");
  }, said ? "Not saved. " : "");
  document.body.ariaBusy = busy = false;
}

const choicesOf = (name) => rubric.criteria.find((criterion) => criterion.name === name);
const wordFor = (name, label) => choicesOf(name).choices.find((c) => c.label === label)?.word ?? label;
// A note that no label holds yet.
const draftKey = () => JSON.stringify([card.rater, seat.view, card.key]);

function choose({ label, word }) {
  move("label", { at: card.at, criterion: active, label, note: $("note").value }, label ? `Saved: ${word}` : word);
}

function keepNote() {
  const fields = { ...seat, at: card.at, note: $("note").value };
  if (!card.questions.some((question) => question.label)) return;
  const key = draftKey();
  inTurn(async () => {
    await ask("note", fields);
    if (sessionStorage.getItem(key) === fields.note) sessionStorage.removeItem(key);
  }, "The note was not saved. ");
}

function showQuestion({ criterion: name, label, votes, ruled_by: author }) {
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
  const agreed = new Set(votes.map((vote) => vote.label)).size === 1;
  const ruling = seat.view === "adjudicate" && label && make("p", "ruling",
    make("span", "", `${author ?? "Someone"} ruled `, make("b", "", wordFor(name, label)),
      agreed ? ". The raters now agree, but the ruling still decides." : "."),
    button(() => choose({ label: "", word: "Withdrawn" }), "Withdraw"));
  const answer = make("span", "answer", label ? wordFor(name, label) : "");
  return make("fieldset", name === active ? "active" : "",
    make("legend", "", button(() => activate(name), name, answer)),
    make("p", "question", question),
    said.length ? make("ul", "votes", ...said) : "",
    ruling || "",
    group(scale.some((choice) => choice.anchor) ? "anchored" : "", scale),
    group("other", choices.filter((choice) => !choice.on_scale)));
}

function activate(name) {
  active = name;
  $("criteria").replaceChildren(...card.questions.map(showQuestion));
  // Beside the item the rubric scrolls on its own, and a later criterion may be out of sight.
  const [panel, open] = [$("rubric"), $("criteria").querySelector(".active")];
  const overhang = open ? open.offsetTop + open.offsetHeight - panel.clientHeight : 0;
  panel.scrollTop = Math.min(overhang, open?.offsetTop ?? 0);
  const examples = rubric.examples.filter((example) => example.criterion === name);
  $("examples").replaceChildren(...examples.map(showExample));
  $("guide").hidden = !examples.length && !rubric.description;
}

function build(node) {
  if (typeof node === "string") return node;
  const element = make(node.tag, "", ...node.children.map(build));
  if (node.src) Object.assign(element, { src: node.src, alt: "An image of this item" });
  if (node.value !== undefined) element.value = node.value;
  return Object.assign(element, { dir: node.tag === "pre" ? "ltr" : "auto" });
}

function showPart({ kind, title, body }) {
  return make("div", `part ${kind}`, title ? make("span", "speaker", title) : "",
    make("div", "body", ...body.map(build)));
}

const sideOf = (field) => field.match(/_([ab])$/)?.[1];
const isJudged = ({ field }) => /^(output|trajectory|tool_calls)$/.test(field) || sideOf(field);

function showText({ field, title, text, parts }) {
  const plain = Object.assign(make("p", "plain", text), { dir: "auto" });
  const body = raw || !parts.length ? [plain] : parts.map(showPart);
  const kind = /^output(_[ab])?$/.test(field) ? "judged" : "";
  const more = button(() => enlarge(element, !element.matches(".whole")), "Show all");
  const element = make("article", `card ${kind}`, make("h2", "", title, more), ...body);
  // An image that loads late makes a part longer, and leaves the card's size as it was.
  for (const box of [element, ...body]) resizes.observe(box);
  return element;
}

// A text that is cut between two lines looks complete, and many systems hide the scroll bar.
const resizes = new ResizeObserver(() => {
  for (const text of $("texts").querySelectorAll(".card")) {
    const below = parseFloat(getComputedStyle(text).paddingBottom);
    text.classList.toggle("cut", text.scrollHeight - below > text.clientHeight + 1);
  }
});

function enlarge(text, whole) {
  text.classList.toggle("whole", whole);
  text.querySelector("button").textContent = whole ? "Back to all texts" : "Show all";
}

// What is judged has a pane of its own, so that no long input can push it out of view.
function showTexts() {
  resizes.disconnect();
  const judged = card.texts.filter(isJudged);
  const given = card.texts.filter((text) => !isJudged(text));
  const column = (side) => judged.filter(({ field }) => sideOf(field) === side).map(showText);
  const sides = ["a", "b"].map(column).filter((texts) => texts.length);
  $("given").replaceChildren(...given.map(showText));
  $("judged").replaceChildren(...sides.map((texts) => make("div", "side", ...texts)), ...column());
  $("given").hidden = !given.length;
  // The output answers the last turn of a chat.
  [...$("given").querySelectorAll(".user")].at(-1)?.scrollIntoView({ block: "nearest" });
}

function showExample({ criterion, label, reasoning, texts }) {
  return make("div", "example",
    ...texts.map(({ title, text }) => make("p", "", make("span", "speaker", title), text)),
    make("p", "", make("b", "", wordFor(criterion, label)), reasoning && `: ${reasoning}`));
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

function show(next, said, redraw) {
  const moved = next.key !== card?.key;
  card = next;
  seat.rater = card.rater;
  const finished = card.at === null;
  $("welcome").hidden = true;
  $("work").hidden = $("views").hidden = $("who").hidden = false;
  $("finished").hidden = !finished;
  $("texts").hidden = $("rubric").hidden = finished;
  $("who").textContent = seat.rater;
  sessionStorage.setItem(location.pathname, JSON.stringify({ ...seat, at: card.at }));
  for (const tab of $("views").children) tab.ariaCurrent = tab.dataset.view === seat.view;
  Object.assign($("bar"), { max: card.total || 1, value: card.done });
  $("progress").textContent = `${card.done.toLocaleString()} of ${card.total.toLocaleString()} done`;
  $("saved").textContent = said;
  $("undo").disabled = !card.can_undo;
  $("back").disabled = card.before === null;
  $("skip").disabled = finished;
  if (card.undone_note) sessionStorage.setItem(draftKey(), card.undone_note);
  $("note").value = sessionStorage.getItem(draftKey()) ?? card.note;
  if ($("note").value !== card.note) keepNote();
  activate(card.active);
  if (moved || redraw) showTexts();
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
  const general = { u: "undo", v: "raw", arrowleft: "back", arrowright: "skip" }[key];
  if (general) return () => $(general).click();
  if (card.at === null) return null;
  const whole = $("texts").querySelector(".whole");
  if (key === "escape" && whole) return () => enlarge(whole, false);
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

// The second click of a double one would land on the next item. And a button that kept the focus
// after a click would be pressed again by each Space.
$("work").addEventListener("click", (event) => {
  const pressed = event.target.closest("button");
  if (!pressed || !event.detail) return;
  pressed.blur();
  const isTouch = event.pointerType === "touch";
  const isSecond = event.detail > 1 || (isTouch && event.timeStamp - lastTap < DOUBLE_TAP_MS);
  lastTap = event.timeStamp;
  if (isSecond && pressed.matches("#rubric button, #undo")) event.stopPropagation();
}, { capture: true });

$("welcome").onsubmit = (event) => {
  event.preventDefault();
  seat.rater = $("name").value.trim();
  $("name").blur();
  move("card");
};
for (const tab of $("views").children) {
  tab.onclick = () => {
    tab.blur();
    if (busy) return;
    seat.view = tab.dataset.view;
    move("card");
  };
}
$("who").onclick = welcome;
$("note").oninput = () => sessionStorage.setItem(draftKey(), $("note").value);
$("note").onchange = keepNote;
$("undo").onclick = () => move("undo", {}, "Undone");
$("raw").onclick = () => {
  $("raw").ariaPressed = raw = !raw;
  showTexts();
};
$("back").onclick = () => move("card", { at: card.before });
$("skip").onclick = () => move("card", { at: card.after });

await inTurn(async () => (rubric = await ask("rubric")), "");
if (rubric) {
  $("rubric-name").textContent = rubric.name;
  $("description").textContent = rubric.description;
  $("guide").open = matchMedia("(min-width: 56rem)").matches;
  seat.rater ||= rubric.rater ?? "";
  if (seat.rater) move("card", { at: lastPlace });
  else welcome();
}
