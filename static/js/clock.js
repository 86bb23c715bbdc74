// Countdowns and ages, on the server's clock. The browser's own may be wrong by hours.
import { all } from "./dom.js";

const SOON_SECONDS = 60;
const language = document.documentElement.lang;
const relative = new Intl.RelativeTimeFormat(language, { style: "short", numeric: "auto" });
const inDays = new Intl.NumberFormat(language, { style: "unit", unit: "day", unitDisplay: "narrow" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

/** @type {number[]} */
let offsets = [];

export function startClock() {
  setClock(Number(document.body.dataset.now));
  tick();
  setInterval(tick, 250);
}

/**
 * A reading can only arrive late, so the best of the last few is the one that is furthest ahead.
 * @param {number} serverNow
 */
export function setClock(serverNow) {
  offsets = [...offsets.slice(-4), serverNow - performance.now()];
}

/** @param {ParentNode} within */
export function tick(within = document) {
  const now = performance.now() + Math.max(...offsets);
  for (const element of all("[data-countdown]", within)) {
    const left = Math.ceil((Number(element.dataset.countdown) - now) / 1000);
    write(element, left > 0 ? digits(left) : element.dataset.zero ?? "");
    element.toggleAttribute("data-urgency", left <= SOON_SECONDS);
  }
  for (const element of all("[data-ago]", within)) {
    const age = Math.max((now - Number(element.dataset.ago)) / 1000, 0);
    const [unit, size] = UNITS.find(([, size]) => age >= size) ?? ["second", 1];
    write(element, relative.format(-Math.floor(age / size), unit));
  }
}

/** @param {number} seconds */
function digits(seconds) {
  const days = Math.floor(seconds / 86400);
  const clock = new Date(seconds * 1000).toISOString().slice(11, 19);
  return days ? `${inDays.format(days)} ${clock}` : clock.replace(/^00:/, "").replace(/^0/, "");
}

/**
 * @param {HTMLElement} element
 * @param {string} text
 */
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
