// Buttons and forms that act without leaving the page. webapp/console/forms.py is the other half.
import { tick } from "./clock.js";
import { all, byId, on } from "./dom.js";
import { toast } from "./toasts.js";

/**
 * @typedef {object} Answer
 * @property {boolean} ok
 * @property {string} [message]
 * @property {string} [tone]
 * @property {string} [go] a page to open
 * @property {string} [html] for the dialog
 * @property {boolean} [final] sending it again cannot help
 * @property {Record<string, string>} [fields] new values for the form's hidden fields
 */

const dialog = () => /** @type {HTMLDialogElement} */ (byId("dialog"));

export function enableActions() {
  on("click", "[data-dialog]", (button) => openDialog(button.dataset.dialog ?? ""));
  on("click", "[data-post]", (button) => act(button, button.dataset.post ?? "", new FormData()));
  on("click", "[data-dismiss]", () => dialog().close());
  on("submit", "form[data-action]", (element, event) => {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (element);
    const { submitter } = /** @type {SubmitEvent} */ (event);
    const url = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
    act(form, url, new FormData(form, submitter));
  });
  on("input", "form:has([data-preview]) :is([name=number], [name=amount], [name=currency])", previewSoon);
  dialog().addEventListener("close", () => dialog().open || dialog().replaceChildren());
  document.addEventListener("click", ignoreSecondClick, { capture: true });
  document.addEventListener("keydown", ignoreHeldEnter, { capture: true });
}

/**
 * Held down, it would open a dialog, send it, close the answer and open the dialog again.
 * @param {KeyboardEvent} event
 */
function ignoreHeldEnter(event) {
  const typing = event.target instanceof HTMLTextAreaElement;
  if (event.key === "Enter" && event.repeat && !typing) event.preventDefault();
}

/**
 * The first click may have closed a dialog, and the second would land on whatever lay beneath it.
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("button, a")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

let opened = 0;

/** @param {string} url */
async function openDialog(url) {
  const turn = ++opened;
  showInDialog("");
  const answer = await ask(url);
  if (turn !== opened || !dialog().open) return;
  if (answer.html) return showInDialog(answer.html);
  dialog().close();
  toast(answer.message ?? "", "bad");
}

/** @param {string} html */
function showInDialog(html) {
  dialog().innerHTML = html;
  tick(dialog());
  if (!dialog().open) dialog().showModal();
  all("input:not([type=hidden], [type=radio]), :checked, textarea, select, button", dialog())[0]?.focus();
}

let typing = 0;

/** @param {HTMLElement} field */
function previewSoon(field) {
  const form = /** @type {HTMLFormElement} */ (field.closest("form"));
  clearTimeout(typing);
  const turn = (typing = setTimeout(async () => {
    const url = new URL(form.getAttribute("action") ?? "", location.href);
    for (const each of all("[name=number], [name=amount], [name=currency]", form)) {
      const { name, value } = /** @type {HTMLInputElement} */ (each);
      url.searchParams.set(name, value);
    }
    const { html } = await ask(url.href);
    if (html && turn === typing) showPreview(form, html);
  }, 250));
}

/**
 * Only that part, so that what was typed stays.
 * @param {HTMLElement} form
 * @param {string} html the whole dialog
 */
function showPreview(form, html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("[data-preview]");
  if (fresh) form.querySelector("[data-preview]")?.replaceChildren(...fresh.childNodes);
}

/**
 * @param {HTMLElement} source the form or button, which does nothing more until it has its answer
 * @param {string} url
 * @param {FormData} fields
 */
async function act(source, url, fields) {
  if (source.ariaBusy) return;
  source.ariaBusy = "true";
  const answer = await ask(url, fields);
  if (answer.go) return location.assign(answer.go);
  source.ariaBusy = null;
  if (!answer.ok) return refuse(source, answer);
  for (const error of all(".form-error", source)) error.textContent = "";
  if (answer.html) return showInDialog(answer.html);
  if (dialog().contains(source)) dialog().close();
  if (source instanceof HTMLFormElement) source.reset();
  toast(answer.message ?? "", answer.tone ?? "good");
  document.dispatchEvent(new CustomEvent("acted", { detail: source }));
}

/**
 * @param {HTMLElement} source
 * @param {Answer} answer
 */
function refuse(source, { message = "", fields = {}, html, final }) {
  const error = source.isConnected && source.querySelector(".form-error");
  if (!error) return toast(message, "bad");
  if (html) showPreview(source, html);
  if ("mark" in fields) source.querySelector("[data-seen]")?.remove(); // the message has what is true now
  error.textContent = message;
  error.scrollIntoView({ block: "nearest" });
  if (final) {
    all("[data-dismiss]", source)[0]?.focus();
    for (const button of all("[type=submit]", source)) button.toggleAttribute("disabled", true);
  }
  for (const [name, value] of Object.entries(fields)) {
    source.querySelector(`input[name="${name}"]`)?.setAttribute("value", value);
  }
}

/**
 * @param {string} url
 * @param {FormData} [body]
 * @returns {Promise<Answer>}
 */
async function ask(url, body) {
  const token = document.querySelector("meta[name=csrf-token]")?.getAttribute("content") ?? "";
  try {
    const response = await fetch(url, {
      method: body ? "POST" : "GET",
      body,
      headers: { "X-CSRFToken": token },
    });
    const isHtml = response.ok && response.headers.get("Content-Type")?.startsWith("text/html");
    return isHtml ? { ok: true, html: await response.text() } : await response.json();
  } catch {
    return { ok: false, message: document.body.dataset.noAnswer };
  }
}
