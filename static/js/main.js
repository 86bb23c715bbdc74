import { enableActions } from "./actions.js";
import { startClock } from "./clock.js";
import { enableFilterToggle } from "./filters.js";
import { goLive } from "./live.js";
import { revealCurrentEntries } from "./navigation.js";
import { enablePreferences } from "./preferences.js";
import { enablePresets } from "./presets.js";
import { followQueueCounts } from "./queue.js";
import { enableSelection } from "./selection.js";
import { enableShortcuts } from "./shortcuts.js";
import { expireToasts } from "./toasts.js";

enablePreferences();
const shell = document.querySelector(".shell");
if (shell instanceof HTMLElement) {
  startClock();
  revealCurrentEntries();
  enableActions();
  enableFilterToggle();
  enablePresets();
  enableSelection();
  enableShortcuts();
  followQueueCounts();
  expireToasts();
  goLive(shell.dataset.livePage ?? "");
}
