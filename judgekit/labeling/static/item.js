// An item's texts, from the trees that the server sends.

import { $, button, counted, fill, make } from "./dom.js";
import { goTo, nextFailure, startReading } from "./reading.js";
import { zoomInto } from "./zoom.js";

// What a browser draws as nothing, or lets reorder the text. Joiners and direction marks are
// ordinary spelling in many scripts.
const UNSEEN = /([\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ufeff]|(?<!\u{1f3f4}[\u{e0020}-\u{e007e}]{0,7})[\u{e0000}-\u{e007f}])/u;
const NOUNS = { input: "turn", context: "passage", trajectory: "step", tool_calls: "call" };

function spelledOut(text) {
  return fill(new DocumentFragment(), text.split(UNSEEN).map((piece, place) => {
    if (place % 2 === 0) return piece;
    const code = piece.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
    return make("span", "unseen", `U+${code}`);
  }));
}

function build(node) {
  if (typeof node === "string") return spelledOut(node);
  if (node.src) {
    const image = Object.assign(make("img", ""), { src: node.src, alt: "An image of this item" });
    const zoom = button(() => zoomInto(image), image, make("span", "", make("kbd", "", "+"), "Zoom"));
    return Object.assign(zoom, { className: "picture" });
  }
  const element = fill(make(node.tag, node.style ?? ""), node.children.map(build));
  if (node.tag === "details") {
    const summary = element.firstChild;
    summary.dataset.folded = element.textContent.substr(summary.textContent.length, 160);
    element.open = true;
  }
  if (node.tag === "pre" || node.tag === "code" || node.style === "json") element.dir = "ltr";
  return element;
}

function showPart({ kind, title, number, failed, body }) {
  const blocks = body.map(build);
  for (const block of blocks) block.dir ||= "auto";
  const speaker = make("span", "speaker", spelledOut(title), failed ? make("b", "", "Failed") : "");
  return make("div", `part ${kind}${failed ? " failed" : ""}`,
    make("span", "number", number ?? ""),
    title || failed ? speaker : "",
    fill(make("div", "body"), blocks));
}

function showText({ field, title, text, parts }, raw) {
  const plain = () => Object.assign(make("p", "plain", spelledOut(text)), { dir: "auto" });
  const numbered = parts.filter((part) => part.number).length;
  const size = numbered ? counted(numbered, NOUNS[field.replace(/_[ab]$/, "")] ?? "part") : "";
  const heading = make("h2", "", title, make("small", "", size));
  const card = make("article", `card${/^output(_[ab])?$/.test(field) ? " judged" : ""}`, heading);
  Object.assign(card.dataset, { field, title });
  return fill(card, raw || !parts.length ? [plain()] : parts.map(showPart));
}

function showContents() {
  const links = [...$("panes").querySelectorAll(".card")].map((card) =>
    button(() => goTo(card), card.dataset.title));
  const failed = $("panes").querySelectorAll(".failed").length;
  if (failed) {
    links.push(button(nextFailure, make("kbd", "", "!"), counted(failed, "failed step")));
    links.at(-1).className = "failures";
  }
  if ($("panes").querySelector("details")) {
    links.push(Object.assign(button(foldAll, make("kbd", "", "/"), "Fold JSON"), { id: "fold" }));
  }
  $("contents").replaceChildren(...links);
}

export function foldAll() {
  const trees = [...$("panes").querySelectorAll(".json > details")];
  const open = !trees.some((tree) => tree.open);
  for (const tree of trees) tree.open = open;
  $("fold")?.lastChild.replaceWith(open ? "Fold JSON" : "Unfold JSON");
}

export function showItem(texts, raw) {
  const sideOf = ({ field }) => field.match(/_([ab])$/)?.[1];
  const cards = (isOne) => texts.filter(isOne).map((text) => showText(text, raw));
  const sides = ["a", "b"].map((side) => cards((text) => sideOf(text) === side));
  $("given").replaceChildren(...cards((text) => !sideOf(text) && text.field !== "output"));
  $("judged").replaceChildren(
    ...sides.filter((side) => side.length).map((side) => make("div", "side", ...side)),
    ...cards((text) => text.field === "output"));
  for (const pane of [$("given"), $("judged")]) pane.hidden = !pane.children.length;
  showContents();
  // The output answers the last turn of a chat.
  startReading([...$("given").querySelectorAll("[data-field=input] .user")].at(-1));
}
