// Ticking rows. The boxes belong to the form with the id "selection", wherever a page puts that.
import { all, on } from "./dom.js";

export function enableSelection() {
  on("change", "[data-select-all]", (box) => tickAll(/** @type {HTMLInputElement} */ (box).checked));
  on("click", "[data-select-none]", () => tickAll(false));
  on("change", "tbody .pick", count);
  document.addEventListener("drawn", count);
  // A ticked row holds the list still, which would go on showing cases that have ended.
  document.addEventListener("acted", (event) => {
    if (/** @type {CustomEvent} */ (event).detail.querySelector("[data-ends-selection]")) tickAll(false);
  });
}

function boxes() {
  return /** @type {HTMLInputElement[]} */ (all("tbody .pick input"));
}

/** @param {boolean} checked */
function tickAll(checked) {
  for (const box of boxes()) box.checked = checked;
  count();
}

function count() {
  const ticked = boxes().filter((box) => box.checked).length;
  for (const counter of all("[data-selected-count]")) counter.textContent = String(ticked);
  for (const box of /** @type {HTMLInputElement[]} */ (all("[data-select-all]"))) {
    box.checked = ticked > 0 && ticked === boxes().length;
    box.indeterminate = ticked > 0 && !box.checked;
  }
}
