// While someone points at, selects from or types about a list, its rows update in place but do not move.
import { all } from "./dom.js";

// New rows go at the end meanwhile, where they move nothing. A card's short list takes none.
const MOST_ROWS = 150;
// A pointer or the focus may simply have been left there.
const IDLE_MS = 30_000;

let activeAt = 0;
for (const type of ["pointermove", "keydown", "wheel"]) {
  document.addEventListener(type, () => activeAt = performance.now(), { passive: true });
}

// After an action people expect to see its effect, though the pointer has not left the list.
let pointing = false;
document.addEventListener("pointermove", (event) => pointing = event.pointerType !== "touch");
document.addEventListener("acted", () => pointing = false);

/** @param {() => void} redraw */
export function whenReleased(redraw) {
  setInterval(() => {
    if (!pointedList()) all("[data-steadied]").forEach(settle);
    if (!all("[data-still]").some(isInUse)) redraw();
  }, 300);
}

/**
 * If redrawing `region` would move the list under the pointer, the region's margin takes up the difference.
 * So a new banner lies over the page's heading until the pointer leaves.
 * @param {HTMLElement} region
 * @param {() => void} redraw
 */
export function keepPlace(region, redraw) {
  const list = pointedList();
  if (!list) return redraw();
  const top = () => list.getBoundingClientRect().top + scrollY;
  const before = top();
  redraw();
  if (!list.checkVisibility() || Math.abs(top() - before) < 0.5) return;
  region.toggleAttribute("data-steadied", true);
  const margin = region.contains(list) ? "marginTop" : "marginBottom";
  region.style[margin] = `${parseFloat(getComputedStyle(region)[margin]) + before - top()}px`;
}

/** @param {HTMLElement} region */
function settle(region) {
  region.removeAttribute("data-steadied");
  region.style.margin = "";
}

function pointedList() {
  return pointing && isAwake() ? all("[data-still]:hover")[0] : undefined;
}

function isAwake() {
  return performance.now() - activeAt < IDLE_MS;
}

/**
 * Rearranges the lists in `next` to match those on screen that are in use. Returns whether there were any.
 * @param {HTMLElement} region
 * @param {HTMLElement} next
 */
export function holdStill(region, next) {
  const inUse = all("[data-still]", region).filter((list) => list.children.length && isInUse(list));
  for (const list of inUse) {
    const nextList = next.querySelector(`#${list.id}`);
    if (!nextList) continue;
    const arriving = new Map([...nextList.children].map((row) => [row.id, row]));
    const staying = [...list.children].map((row) => arriving.get(row.id) ?? asGone(row));
    const room = list.matches("tbody") ? MOST_ROWS : staying.length;
    nextList.replaceChildren(...[...new Set([...staying, ...arriving.values()])].slice(0, room));
  }
  return inUse.length > 0;
}

/** @param {HTMLElement} list */
function isInUse(list) {
  const selection = getSelection();
  return list === pointedList() ||
    (isAwake() && list.querySelector(":focus-visible") !== null) ||
    list.querySelector(":checked") !== null ||
    document.querySelector("dialog[open]") !== null ||
    (selection !== null && !selection.isCollapsed && list.contains(selection.anchorNode));
}

/**
 * We no longer hear of this row, so it must not go on claiming a state, or a place in the list.
 * @param {Element} row
 */
function asGone(row) {
  const copy = /** @type {HTMLElement} */ (row.cloneNode(true));
  copy.classList.add("gone");
  for (const cell of all("[data-perishable]", copy)) {
    cell.textContent = document.body.dataset.gone ?? "";
    delete copy.dataset.status;
    delete copy.dataset.order;
  }
  return copy;
}
