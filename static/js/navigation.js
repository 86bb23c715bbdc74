// On a phone, the navigation and the rows of tabs scroll sideways.
import { all } from "./dom.js";

export function revealCurrentEntries() {
  for (const entry of all("nav > [aria-current]")) {
    const row = /** @type {HTMLElement} */ (entry.parentElement);
    const [inner, outer] = [entry.getBoundingClientRect(), row.getBoundingClientRect()];
    row.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
  }
}
