// Text reaches the page only through these, as text nodes.

export const $ = (id) => document.getElementById(id);

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

// One by one: a long text has more parts than a call takes arguments.
export function fill(element, children) {
  for (const child of children) element.append(child);
  return element;
}

export function button(action, ...children) {
  return Object.assign(make("button", "", ...children), { type: "button", onclick: action });
}

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
