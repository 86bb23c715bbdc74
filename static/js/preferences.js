// Language, theme and time zone are cookies, since the server draws every page.
import { on } from "./dom.js";

const YEAR_SECONDS = 365 * 24 * 3600;

export function enablePreferences() {
  remember("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  on("click", "[data-prefer]", (button) => {
    remember(button.dataset.prefer ?? "", button.getAttribute("value") ?? "");
    location.reload();
  });
}

/**
 * @param {string} name
 * @param {string} value
 */
function remember(name, value) {
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `${name}=${value}; Path=/; Max-Age=${YEAR_SECONDS}; SameSite=Lax${secure}`;
}
