// Slides the runway's bars towards the line. The server draws them as at the start of the minute.
import { serverNow } from "./clock.js";
import { all, byId } from "./dom.js";

const MINUTE_MS = 60_000;
const MOST_MINUTES = 1.2; // with no news, the bars stop: what lies beyond is not known
const CLEARANCE_PX = 5; // from the outer edge of a side, which includes the line
const runway = byId("runway");
const still = matchMedia("(prefers-reduced-motion: reduce)");

function slide() {
  const origin = Number(runway.querySelector("[data-origin]")?.getAttribute("data-origin"));
  const minutes = Math.min(Math.max((serverNow() - origin) / MINUTE_MS, 0), MOST_MINUTES);
  // Halfway, both halves of the current minute are in sight.
  runway.style.setProperty("--minutes", still.matches ? "0.5" : minutes.toFixed(4));
  all(".lane:not(.axis) .side", runway).forEach(keepTextOffTheLine);
}

/**
 * Cut by the line, 417 and 128 would read as 428. So a text steps aside, or is left out if it has no room.
 * @param {HTMLElement} side
 */
function keepTextOffTheLine(side) {
  for (const text of all("text[style]", side)) text.removeAttribute("style");
  const edges = side.getBoundingClientRect();
  const isPast = side.matches(".past");
  for (const text of all("text", side)) {
    const box = text.getBoundingClientRect();
    const over = CLEARANCE_PX + (isPast ? box.right - edges.right : edges.left - box.left);
    if (!box.width || over <= 0) continue;
    text.style.translate = `${isPast ? -over : over}px`;
    const minute = /** @type {HTMLElement} */ (text.closest(".minute"));
    const barInSight = all("[class^=is-]", minute).some((piece) => overlap(piece, side));
    const others = all("text, [class^=is-]", side).filter((each) => !minute.contains(each));
    if (!barInSight || others.some((each) => overlap(each, text))) text.style.display = "none";
  }
}

/**
 * @param {Element} one
 * @param {Element} other
 */
function overlap(one, other) {
  const [a, b] = [one.getBoundingClientRect(), other.getBoundingClientRect()];
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

runway.addEventListener("drawn", slide);
setInterval(slide, 250); // a fraction of a pixel each time
slide();
