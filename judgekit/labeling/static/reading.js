// Where an item's texts lie, and moving through them. They scroll as one, with the start of the
// output pinned at the bottom. On a wide screen a long output gets a column beside the rest.

import { $, button, make } from "./dom.js";

const PINNED_SHARE = 0.36;
const COLUMNS_FROM_PX = 760;
const HEADING_PX = 40;
const LINE_PX = 72;
const [panes, given, judged] = ["panes", "given", "judged"].map($);
let pinned = 0;
let reached = null; // where a key last went, which near the end cannot come to the top
let clicked = null;

const hasColumns = () => panes.classList.contains("columns");
const scrollerOf = (element) => (hasColumns() ? element.closest("#given, #judged") : panes);
const box = (element) => element.getBoundingClientRect();

function arrange() {
  const overflows = (pane) => pane.scrollHeight > pane.clientHeight + 1;
  const isLong = hasColumns() ? [given, judged].some(overflows) : overflows(panes);
  // It stays once shown, or folding would take away the button that unfolds.
  if (isLong || $("contents").querySelector("#fold, .failures")) $("contents").hidden = false;
  pinned = hasColumns() ? 0 : Math.min(judged.offsetHeight, panes.clientHeight * PINNED_SHARE);
  panes.style.setProperty("--pinned", `${pinned}px`);
  panes.style.setProperty("--overhang", `${judged.offsetHeight - pinned}px`);
  markCuts();
}

function chooseLayout() {
  panes.classList.remove("columns");
  const room = panes.clientHeight;
  const bothLong = [given, judged].every((pane) => pane.offsetHeight > room * PINNED_SHARE);
  const isWide = panes.clientWidth >= COLUMNS_FROM_PX && !judged.querySelector(".side");
  panes.classList.toggle("columns", isWide && bothLong && panes.scrollHeight > room);
  arrange();
}

// A text that is cut between two lines looks complete, and many systems hide the scroll bar.
function markCuts() {
  for (const pane of [given, judged]) {
    const end = Math.max(...[...pane.querySelectorAll(".card")].map((card) => box(card).bottom));
    pane.classList.toggle("cut", end - 12 > box(panes).bottom - (pane === given ? pinned : 0));
  }
}

const resizes = new ResizeObserver(() => requestAnimationFrame(arrange));
addEventListener("resize", chooseLayout);
panes.addEventListener("scroll", markCuts, { capture: true });
panes.addEventListener("wheel", () => (reached = null), { passive: true });
panes.addEventListener("pointerdown", ({ target }) => (clicked = target.closest("#given, #judged")));

export async function startReading(first) {
  reached = clicked = null;
  $("contents").hidden = true;
  resizes.disconnect();
  for (const element of [panes, ...panes.querySelectorAll(".card")]) resizes.observe(element);
  for (const pane of [given, judged]) {
    const readOn = () => (pane === judged && given.matches(".cut") && !hasColumns()
      ? goTo(judged.querySelector(".card"))
      : scrollPages(1, [scrollerOf(pane)]));
    const more = button(readOn, "More \u2193");
    pane.append(make("div", "more", Object.assign(more, { tabIndex: -1 })));
  }
  const images = [...panes.querySelectorAll("img")];
  const place = () => {
    chooseLayout();
    for (const pane of [panes, given, judged]) pane.scrollTop = 0;
    if (first?.isConnected && box(first).top + LINE_PX > box(panes).bottom - pinned) goTo(first);
    markCuts();
  };
  place();
  if (!images.length) return;
  await Promise.allSettled(images.map((image) => image.decode()));
  if (images[0].isConnected) place();
}

// How far the scroller must move to bring this to its top. A pinned output is not where it lies.
function distanceTo(element) {
  const isPinned = !hasColumns() && !given.hidden && judged.contains(element);
  const lifted = isPinned ? box(given).bottom - box(judged).top : 0;
  return box(element).top + lifted - box(panes).top - (element.matches(".card") ? 0 : HEADING_PX);
}

export function goTo(element) {
  scrollerOf(element).scrollTop += distanceTo(element);
  reached = element;
}

// The next of these after the one that was reached, or else after the top of the pane.
function following(elements, step) {
  const inOrder = step > 0 ? elements : elements.toReversed();
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  return inOrder.find((element) =>
    reached ? reached.compareDocumentPosition(element) & side : distanceTo(element) * step > 8);
}

export function nextPart(step) {
  const part = following([...panes.querySelectorAll(".part")], step);
  if (part) goTo(part);
}

export function nextFailure() {
  const failed = [...panes.querySelectorAll(".failed")];
  if (failed.length) goTo(following(failed, 1) ?? failed[0]);
}

// Columns scroll in reading order, each to its end, unless the rater clicked into one.
function scrollersFor(distance) {
  if (!hasColumns()) return [panes];
  return [...(clicked ? [clicked] : []), ...(distance > 0 ? [given, judged] : [judged, given])];
}

function scroll(distance, scrollers = scrollersFor(distance)) {
  reached = null;
  for (const scroller of scrollers) {
    const before = scroller.scrollTop;
    scroller.scrollTop += distance;
    if (Math.abs(scroller.scrollTop - before) >= 1) return;
  }
}

export const scrollLines = (count) => scroll(count * LINE_PX);

export function scrollPages(count, scrollers) {
  scroll(count * Math.max(panes.clientHeight - pinned - 2 * HEADING_PX, LINE_PX), scrollers);
}

export function scrollToEnd(direction) {
  for (const pane of [panes, given, judged]) scroll(direction * pane.scrollHeight, [pane]);
}
