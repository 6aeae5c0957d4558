// The question at hand with its labels, and the way to the other criteria.

import { $, button, make } from "./dom.js";

function showChoices(className, choices, given, choose) {
  return make("div", `choices ${className}`, ...choices.map((choice) => {
    const isKey = choice.anchor && choice.key === choice.label;
    const hasHint = choice.key && (isKey || choice.key !== choice.word);
    const element = button(() => choose(choice),
      hasHint ? make("kbd", isKey ? "point" : "", choice.key.toUpperCase()) : "",
      make("span", "says", isKey ? "" : make("b", "", choice.word, " "), make("span", "meaning", choice.meaning)));
    return Object.assign(element, { ariaPressed: choice.label === given });
  }));
}

const wordOf = (criterion, label) =>
  criterion.choices.find((choice) => choice.label === label)?.word ?? label;

function showVotes(criterion, votes) {
  return make("ul", "votes", ...votes.map(({ rater, label, note, tags }) =>
    make("li", "", rater, make("b", "", wordOf(criterion, label)),
      note ? make("q", "", note) : "",
      tags?.length ? make("small", "", tags.join(", ")) : "")));
}

function showRuling(criterion, { label, votes, ruled_by: author }, choose) {
  const agreed = new Set(votes.map((vote) => vote.label)).size === 1;
  return make("p", "ruling",
    make("span", "", `${author ?? "Someone"} ruled `, make("b", "", wordOf(criterion, label)),
      agreed ? ". The raters now agree, but the ruling still decides." : "."),
    button(() => choose({ label: "", word: "withdrawn" }), "Withdraw"));
}

function showExample(criterion, { label, reasoning, texts }) {
  return make("div", "example",
    ...texts.map(({ title, text }) => make("p", "", make("span", "speaker", title), text)),
    make("p", "", make("b", "", wordOf(criterion, label)), reasoning && `: ${reasoning}`));
}

// Every label of the scale stays in sight: first the anchors shorten, then they go. Guide shows them.
function fitChoices() {
  const panel = $("rubric");
  const scale = panel.querySelector(".choices");
  if (!scale) return;
  for (const fit of panel.matches(".shrunk") ? ["bare"] : ["whole", "short", "bare"]) {
    panel.dataset.fit = fit;
    if (scale.offsetTop + scale.offsetHeight <= panel.clientHeight || panel.matches(".explained")) return;
  }
}

function resize(size) {
  const panel = $("rubric");
  panel.className = panel.matches(`.${size}`) ? "card" : `card ${size}`;
  $("explain").ariaPressed = panel.matches(".explained");
  $("shrink").ariaPressed = panel.matches(".shrunk");
  fitChoices();
}

export function showQuestions(rubric, card, { isRuling, choose, activate }) {
  const named = (name) => rubric.criteria.find((criterion) => criterion.name === name);
  const criterion = named(card.active);
  const question = card.questions.find((each) => each.criterion === card.active);
  const tabs = card.questions.map(({ criterion: name, label }) => {
    const answer = make("b", "answer", label ? wordOf(named(name), label) : "");
    return Object.assign(button(() => activate(name), name, answer), { ariaCurrent: name === card.active });
  });
  const scale = criterion.choices.filter((choice) => choice.on_scale);
  const others = criterion.choices.filter((choice) => !choice.on_scale);
  $("criteria").replaceChildren(
    rubric.criteria.length > 1 ? make("nav", "tabs", ...tabs) : "",
    make("p", "question", criterion.question),
    question.votes.length ? showVotes(criterion, question.votes) : "",
    isRuling && question.label ? showRuling(criterion, question, choose) : "",
    showChoices(scale.some((choice) => choice.anchor) ? "anchored" : "", scale, question.label, choose),
    showChoices("other", others, question.label, choose));
  const examples = rubric.examples.filter((example) => example.criterion === card.active);
  $("examples").replaceChildren(...examples.map((example) => showExample(criterion, example)));
  $("description").textContent = rubric.description;
  $("guide").hidden = !examples.length && !rubric.description;
  fitChoices();
  $("criteria").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "center" });
}

addEventListener("resize", fitChoices);
$("explain").onclick = () => resize("explained");
$("shrink").onclick = () => resize("shrunk");
