// The socket. It says which page this is; the server sends the parts of it that have changed.
// @ts-types="socket.io-client"
import { io } from "../vendor/socket.io-client/socket.io.esm.min.js";
import { setClock } from "./clock.js";
import { byId } from "./dom.js";
import { receive } from "./regions.js";

// The server beats once a second.
const SILENCE_MS = 4000;

/** @param {string} page */
export function goLive(page) {
  const socket = io({
    path: `${document.body.dataset.root}/socket.io`,
    transports: ["websocket"],
    auth: { page },
    reconnectionDelay: 500,
    reconnectionDelayMax: 2000,
    timeout: 5000,
  });
  let leaving = false;
  let watchdog = setTimeout(startOver, SILENCE_MS);

  function heard() {
    show("live");
    clearTimeout(watchdog);
    watchdog = setTimeout(startOver, SILENCE_MS);
  }

  // A connection that has died without a word would take most of a minute to be noticed.
  function startOver() {
    show("lost");
    if (socket.connected || !socket.active) socket.disconnect().connect();
    watchdog = setTimeout(startOver, SILENCE_MS);
  }

  // Signed out, a new role, or the page's subject is gone: the server decides what this address shows now.
  // An action that is under way may be the cause, and may go elsewhere; if not, the watchdog comes back here.
  function loadAgain() {
    if (!leaving && !document.querySelector("[aria-busy]")) location.reload();
  }

  addEventListener("beforeunload", () => {
    leaving = true;
    setTimeout(() => leaving = false, SILENCE_MS); // a download does not leave after all
  });
  socket.on("frame", (frame) => {
    receive(frame.page, frame.parts);
    if (frame.page === page) heard();
  });
  socket.on("beat", (serverNow) => {
    setClock(serverNow);
    heard();
  });
  socket.on("connect_error", (error) => error.message === "forbidden" && loadAgain());
  socket.on("disconnect", (reason) => {
    if (reason === "io server disconnect") loadAgain();
    else if (!leaving) show("lost");
  });
}

/** @param {"live" | "lost"} state */
function show(state) {
  byId("connection").dataset.state = state;
  byId("lost").hidden = state === "live";
}
