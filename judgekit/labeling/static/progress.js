// How far the labelling is, and the screens that have no item.

import { $, counted, make } from "./dom.js";

export function showProgress({ done, total, team_done: byTeam, left, fewest, outcome }) {
  const own = done.toLocaleString();
  $("progress").textContent = total === null ? `${own} done` : `${own} of ${total.toLocaleString()} done`;
  const team = byTeam > done ? `${byTeam.toLocaleString()} by the team` : "";
  const luck = fewest ? `, or as few as ${fewest.toLocaleString()}` : "";
  const forecast = left && !outcome ? `about ${counted(left, "label")} left${luck}` : "";
  $("left").textContent = [team, forecast].filter(Boolean).join(" \u00b7 ");
  const share = total === null ? left && byTeam / (byTeam + left) : total && done / total;
  $("bar").value = outcome ? 1 : share || 0;
}

function showOutcome({ decision, headline, lines, certificate, report }) {
  const file = (name, path) => (path ? make("p", "file", make("b", "", name), make("code", "", path)) : "");
  return [
    make("span", `decision ${decision}`, decision),
    make("h2", "", headline),
    ...lines.flatMap((line) => line.split("\n")).map((line) =>
      line.startsWith("judgekit ") ? make("p", "file", make("code", "", line)) : make("p", "", line)),
    file("Certificate", certificate),
    file("Report", report),
    make("p", "", "No more labels are asked for. You can close this page."),
  ];
}

function showDone({ done, message, file }, view) {
  const nothing = view === "label" ? "Nothing to label" : "Nothing to adjudicate";
  const why = view === "label" ? "" : "Items appear here when raters disagree on them.";
  const advice = done ? `Every label is saved in ${file}. You can close this page.` : why;
  return [make("h2", "", done ? "All done" : nothing), make("p", "", message || advice)];
}

export function showScreen(card, view) {
  const hasItem = card.at !== null;
  $("texts").hidden = $("rubric").hidden = !hasItem;
  $("waiting").hidden = hasItem || card.state !== "waiting";
  $("finished").hidden = hasItem || card.state === "waiting";
  $("waiting").querySelector("p").textContent = card.message;
  if ($("finished").hidden) return;
  $("finished").replaceChildren(...(card.outcome ? showOutcome(card.outcome) : showDone(card, view)));
}
