import { byId, on } from "./dom.js";
import { toast } from "./toasts.js";

export function enableShortcuts() {
  on("keydown", "body", (_, event) => {
    const typing = /** @type {Element} */ (event.target).matches(
      "input:not([type=checkbox]), textarea, select",
    );
    if (/** @type {KeyboardEvent} */ (event).key !== "/" || typing) return;
    event.preventDefault();
    /** @type {HTMLInputElement} */ (byId("search")).select();
    byId("search").focus();
  });
  on("click", "[data-copy]", copy);
}

/**
 * Through a selection, because `navigator.clipboard` is missing on plain HTTP, as on an office network.
 * @param {HTMLElement} button
 */
function copy(button) {
  const field = Object.assign(document.createElement("textarea"), {
    className: "unseen",
    value: button.dataset.copy,
  });
  button.after(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  button.focus();
  if (copied) toast(button.dataset.copied ?? "", "good");
}
