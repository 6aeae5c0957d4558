// An image over the whole window, at any size.

import { $ } from "./dom.js";

const STEP = 1.5;
const [SMALLEST, LARGEST] = [0.05, 16];
const pane = $("zoom-pane");
const images = () => [...$("panes").querySelectorAll("img")];
let source, scale;

function resize(wanted) {
  const across = (pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth;
  const down = (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight;
  scale = Math.min(Math.max(wanted, SMALLEST), LARGEST);
  pane.firstChild.width = source.naturalWidth * scale;
  pane.scrollLeft = across * pane.scrollWidth - pane.clientWidth / 2;
  pane.scrollTop = down * pane.scrollHeight - pane.clientHeight / 2;
  $("zoom-level").textContent = `${Math.round(scale * 100)}%`;
  pane.focus();
}

// By default the first image that has not scrolled out of view.
export function zoomInto(image) {
  const top = $("panes").getBoundingClientRect().top;
  source = image ?? images().find((each) => each.getBoundingClientRect().bottom > top) ?? images().at(-1);
  if (!source) return;
  pane.replaceChildren(source.cloneNode());
  $("zoom-next").hidden = images().length < 2;
  $("zoom").showModal();
  const fitted = Math.min(pane.clientWidth / source.naturalWidth, 3);
  resize(Math.max(fitted, (STEP * source.width) / source.naturalWidth));
  pane.scrollTo(0, 0);
}

$("zoom-in").onclick = () => resize(scale * STEP);
$("zoom-out").onclick = () => resize(scale / STEP);
$("zoom-next").onclick = () => zoomInto(images()[(images().indexOf(source) + 1) % images().length]);
$("zoom-dark").onclick = () => ($("zoom-dark").ariaPressed = pane.classList.toggle("dark"));
$("zoom").onkeydown = (event) => {
  const keys = { "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", n: "zoom-next", d: "zoom-dark" };
  if (!event.ctrlKey && !event.metaKey) $(keys[event.key.toLowerCase()])?.click();
};
pane.onpointermove = (event) => {
  if (event.pointerType === "mouse" && event.buttons) pane.scrollBy(-event.movementX, -event.movementY);
};
pane.ondragstart = (event) => event.preventDefault();
