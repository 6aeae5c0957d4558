// Requests go one at a time, in the order made. A label or a note stays in the browser's storage
// until the server has answered, so it outlives the server, a reload and a closed tab.

import { $ } from "./dom.js";

const RETRY_MS = 1000;
const SILENT = "The server has stopped. What you typed is kept in this browser, and is saved when it starts again.";
const browser = (localStorage.browser ||= crypto.randomUUID());
let queue = Promise.resolve();
let unanswered = 0;
let shelf = "";
let lastStamp = 0;

class Unreachable extends Error {}

export const isIdle = () => !unanswered;

function setOffline(message) {
  Object.assign($("offline"), { hidden: !message, textContent: message });
}

// One try, out of turn.
export async function post(route, fields) {
  let reply, answer;
  try {
    reply = await fetch(route, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...fields, browser }),
    });
    answer = await reply.json();
  } catch {
    setOffline(SILENT);
    throw new Unreachable("The server did not answer.");
  }
  // Another server is on this port. The page at its address will send what is kept here.
  const hasMoved = reply.status === 403 && fields.view !== "adjudicate";
  setOffline(hasMoved ? answer.error : "");
  if (!reply.ok) throw new (hasMoved ? Unreachable : Error)(answer.error);
  return answer;
}

async function insist(route, fields) {
  for (;;) {
    try {
      const answer = await post(route, fields);
      if (!answer.confirm) return answer;
      if (!confirm(answer.confirm)) return null;
      fields = { ...fields, confirmed: true };
    } catch (error) {
      // An undo may have arrived unanswered, and a second would take back another label.
      if (!(error instanceof Unreachable) || route === "undo") throw error;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

// The answer, or null where the server asked to confirm and the rater declined.
export function ask(route, fields = {}) {
  unanswered += 1;
  const answer = queue.then(() => insist(route, fields)).finally(() => (unanswered -= 1));
  queue = answer.catch(() => {});
  return answer;
}

// Stores a request without sending it, in place of the one in `slot`. Returns where it is.
export function keep(route, fields, slot) {
  slot ??= shelf + (lastStamp = Math.max(lastStamp + 1, Date.now()));
  localStorage.setItem(slot, JSON.stringify([route, fields]));
  return slot;
}

export function save(route, fields, slot) {
  slot = keep(route, fields, slot);
  return ask(route, fields).finally(() => localStorage.removeItem(slot));
}

// Sends what an earlier page of this rubric could not.
export function saveLeftovers(rubricName) {
  shelf = `unsent ${JSON.stringify(rubricName)} `;
  const slots = Object.keys(localStorage).filter((slot) => slot.startsWith(shelf)).sort();
  return Promise.allSettled(slots.map((slot) => save(...JSON.parse(localStorage[slot]), slot)));
}

export function leave(seat) {
  navigator.sendBeacon("leave", JSON.stringify({ ...seat, browser }));
}
