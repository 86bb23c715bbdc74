// Puts a view's parts together, and morphs each region into the result.
import { Idiomorph } from "../vendor/idiomorph/idiomorph.esm.js";
import { tick } from "./clock.js";
import { all } from "./dom.js";
import { holdStill, keepPlace, whenReleased } from "./stillness.js";

/** @typedef {Record<string, string>} Parts */

// What a person has done to an element, which no frame knows of.
const THEIRS = new Set(["checked", "value", "selected", "open", "aria-busy"]);

/** @type {Map<string, Parts>} */
const views = new Map();
/** @type {Map<string, string>} HTML by region id */
const latest = new Map();
/** @type {Set<string>} regions that differ from their latest HTML, because a list is being held */
const held = new Set();

whenReleased(() => [...held].forEach(draw));

/**
 * @param {string} page
 * @param {Parts} changed
 */
export function receive(page, changed) {
  const parts = { ...views.get(page), ...changed };
  /** @type {Parts} */
  const used = {};
  /** @type {(name: string) => string} */
  const assemble = (name) =>
    (used[name] = parts[name]).replace(/<!--part (.+?)-->/g, (_, inner) => assemble(inner));
  for (const name of Object.keys(parts).filter((name) => name.startsWith("#"))) {
    const [id, html] = [name.slice(1), assemble(name)];
    if (latest.get(id) === html) continue;
    latest.set(id, html);
    draw(id);
  }
  views.set(page, used);
}

/** @param {string} id */
function draw(id) {
  const region = document.getElementById(id);
  if (!region) return;
  const next = document.createElement("div");
  next.innerHTML = latest.get(id) ?? "";
  if (holdStill(region, next)) held.add(id);
  else held.delete(id);
  markChanges(next);
  tick(next);
  const callbacks = { beforeNodeMorphed: differs, beforeAttributeUpdated: mayUpdate };
  keepPlace(
    region,
    () => Idiomorph.morph(region, [...next.childNodes], { morphStyle: "innerHTML", callbacks }),
  );
  region.dispatchEvent(new Event("drawn", { bubbles: true }));
}

/** @param {HTMLElement} next */
function markChanges(next) {
  for (const row of all("tr[id][data-status]", next)) {
    const shown = document.getElementById(row.id)?.dataset;
    row.toggleAttribute(
      "data-changed",
      !!shown && (shown.status !== row.dataset.status || "changed" in shown),
    );
  }
}

/**
 * @param {Element} shown
 * @param {Node} next
 */
function differs(shown, next) {
  return !(shown instanceof HTMLTableRowElement && shown.isEqualNode(next));
}

/**
 * @param {string} name
 * @param {Element} element
 */
function mayUpdate(name, element) {
  const typedInto = element.matches("textarea, select, input:not([type=hidden], [type=checkbox])");
  return name === "value" ? !typedInto : !THEIRS.has(name);
}
