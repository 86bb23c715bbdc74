// One value, given by a preset or by the field that names its presets in `data-or`. The last choice counts.
import { all, on } from "./dom.js";

/**
 * @param {HTMLElement} field
 * @param {string} selector
 */
const beside = (
  field,
  selector,
) => /** @type {HTMLInputElement[]} */ (all(selector, field.closest("form") ?? document));

export function enablePresets() {
  on("input", "[data-or]", (field) => {
    const typed = /** @type {HTMLInputElement} */ (field).value.trim();
    for (const preset of beside(field, `[name="${field.dataset.or}"]`)) {
      preset.checked = !typed && preset.defaultChecked;
    }
  });
  on("click", "[type=radio]", (preset) => {
    for (const field of beside(preset, `[data-or="${preset.getAttribute("name")}"]`)) field.value = "";
  });
}
