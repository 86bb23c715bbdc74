import { all, byId } from "./dom.js";

const SHOWN_MS = 8000;
const MOST_SHOWN = 3;

/**
 * @param {string} message
 * @param {string} tone
 */
export function toast(message, tone) {
  const element = Object.assign(document.createElement("p"), {
    className: `toast ${tone}`,
    textContent: message,
  });
  byId("toasts").append(element);
  all(".toast").slice(0, -MOST_SHOWN).forEach((old) => old.remove());
  expire(element);
}

/** Those that came with the page. */
export function expireToasts() {
  all(".toast").forEach(expire);
}

/** @param {HTMLElement} element */
function expire(element) {
  setTimeout(() => element.remove(), SHOWN_MS);
}
