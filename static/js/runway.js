// Slides the runway's bars towards the line. The server draws them as at the start of the minute.
import { serverNow } from "./clock.js";
import { byId } from "./dom.js";

const MINUTE_MS = 60_000;
const MOST_MINUTES = 1.2; // with no news, the bars stop: what lies beyond is not known
const runway = byId("runway");
const still = matchMedia("(prefers-reduced-motion: reduce)");

function slide() {
  const origin = Number(runway.querySelector("[data-origin]")?.getAttribute("data-origin"));
  const minutes = Math.min(Math.max((serverNow() - origin) / MINUTE_MS, 0), MOST_MINUTES);
  // Halfway, both halves of the current minute are in sight.
  runway.style.setProperty("--minutes", still.matches ? "0.5" : minutes.toFixed(4));
}

runway.addEventListener("drawn", slide);
setInterval(slide, 250); // a fraction of a pixel each time
slide();
