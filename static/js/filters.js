// On a phone, a button unfolds the filters above a list.
import { on } from "./dom.js";

export function enableFilterToggle() {
  on("click", ".filter-toggle", (button) => button.ariaExpanded = String(button.ariaExpanded !== "true"));
}
