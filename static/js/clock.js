// Countdowns and ages, on the server's clock. The browser's own may be wrong by hours.
import { all } from "./dom.js";

const SOON_SECONDS = 60;
const language = document.documentElement.lang;
const relative = new Intl.RelativeTimeFormat(language, { style: "short", numeric: "auto" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const amounts = UNITS.map(([unit]) =>
  new Intl.NumberFormat(language, { style: "unit", unit, unitDisplay: "narrow" })
);

/** @type {number[]} */
let offsets = [];

export function startClock() {
  setClock(Number(document.body.dataset.now));
  tick();
  setInterval(tick, 250);
}

/**
 * A reading can only arrive late, so the best of the last few is the one that is furthest ahead.
 * @param {number} reading
 */
export function setClock(reading) {
  offsets = [...offsets.slice(-4), reading - performance.now()];
}

export function serverNow() {
  return performance.now() + Math.max(...offsets);
}

/** @param {ParentNode} within */
export function tick(within = document) {
  const now = serverNow();
  for (const element of all("[data-countdown]", within)) {
    const left = Math.ceil((Number(element.dataset.countdown) - now) / 1000);
    write(element, left > 0 ? inUnits(left) : element.dataset.zero || inUnits(0));
    element.toggleAttribute("data-urgency", left <= SOON_SECONDS);
  }
  for (const element of all("[data-ago]", within)) {
    const age = Math.max((now - Number(element.dataset.ago)) / 1000, 0);
    const [unit, size] = UNITS.find(([, size]) => age >= size) ?? ["second", 1];
    write(element, relative.format(-Math.floor(age / size), unit));
  }
}

/**
 * "9m 5s", and never "9:05", which reads as a time of day.
 * @param {number} seconds
 */
function inUnits(seconds) {
  const parts = UNITS.map(([, size], n) => Math.floor(seconds % (UNITS[n - 1]?.[1] ?? Infinity) / size));
  const first = seconds ? parts.findIndex(Boolean) : parts.length - 1;
  return parts.map((part, n) => amounts[n].format(part)).slice(first, first + 2).join("\u00a0");
}

/**
 * @param {HTMLElement} element
 * @param {string} text
 */
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
