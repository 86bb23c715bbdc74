// A screen that nobody attends: it says how old it is, stays awake, and starts afresh every few hours.
import { serverNow, startClock } from "./clock.js";
import { byId } from "./dom.js";
import { goLive } from "./live.js";

// Loading again renews the session, picks up an upgrade and gives back the browser's memory.
const LOAD_AGAIN_AFTER_MS = 6 * 3600_000;
const LOOK_EVERY_MS = 60_000;
const timeOfDay = new Intl.DateTimeFormat(document.documentElement.lang, {
  timeStyle: "short",
  hourCycle: "h23",
});
const isLive = () => byId("connection").dataset.state === "live";

function showTime() {
  byId("wall-clock").textContent = timeOfDay.format(serverNow());
  if (isLive()) byId("last-heard").dataset.ago = String(serverNow());
}

// Never onto an error page, which has no script to bring the wall back.
async function loadAgainIfOld() {
  if (performance.now() < LOAD_AGAIN_AFTER_MS || !isLive()) return;
  const answer = await fetch(location.href).catch(() => null);
  if (answer?.ok) location.reload();
}

function stayAwake() {
  if (!document.hidden) navigator.wakeLock?.request().catch(() => {}); // a browser may refuse
}

startClock();
goLive(byId("wall").dataset.livePage ?? "");
showTime();
setInterval(showTime, 1000);
setInterval(loadAgainIfOld, LOOK_EVERY_MS);
stayAwake();
document.addEventListener("visibilitychange", stayAwake);
