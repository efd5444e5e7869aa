// Shows the view that the address names, and shows it again whenever the database has changed.

import "./banners.js";
import * as browse from "./browse.js";
import "./collections.js";
import * as colors from "./colors.js";
import { check, reachable, version } from "./connection.js";
import { byId } from "./dom.js";
import * as duplicates from "./duplicates.js";
import { showFilters } from "./filters.js";
import { recall, remember } from "./memory.js";
import { forgetFocus, keepPlace, placeAt, returnTo } from "./places.js";
import { currentRoute, linkTo } from "./route.js";
import * as search from "./search.js";
import * as tune from "./tune.js";

// A view's `show(args, own)` settles once it is drawn. `own` is what its `place()`, if it has one, once gave.
const VIEWS = { browse, search, colors, duplicates, tune };

// A view's heading stays on the screen, and what scrolls into view must clear it.
const headings = new ResizeObserver(([{ target }]) =>
  document.documentElement.style.setProperty("--heading", `${target.offsetHeight}px`),
);
let shown = {};

function switchTo(name) {
  const heading = byId(name).querySelector("h1");
  for (const other of Object.keys(VIEWS)) byId(other).hidden = other !== name;
  heading.parentNode.append(byId("filters"));
  headings.disconnect();
  headings.observe(heading.parentNode);
  byId("filters").hidden = name === "tune";
  document.title = `${heading.textContent} · palettedb`;
}

/** A tab leads back to where it was left. */
function showTabs(name, { filters, ...args }) {
  const left = { ...recall("tabs"), [name]: args };
  remember("tabs", left);
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("href", linkTo(link.dataset.view, left[link.dataset.view]));
    link.ariaCurrent = link.dataset.view === name ? "page" : null;
  }
}

function leave() {
  if (shown.isInPlace) keepPlace(shown.address, VIEWS[shown.name].place?.());
}

async function show(how) {
  const { view, args } = currentRoute();
  const [name, before] = [Object.hasOwn(VIEWS, view) ? view : "browse", shown];
  const address = linkTo(name, args);
  leave();
  const place = how === "again" ? placeAt(address) : undefined;
  const mine = (shown = { name, address, isInPlace: !place });
  if (name !== before.name) switchTo(name);
  showTabs(name, args);
  showFilters();
  if (how !== "in place") {
    for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
    if (!place || name !== before.name) scrollTo(0, 0);
    if (before.name) byId(name).querySelector("h1").focus({ preventScroll: true });
    forgetFocus();
    check();
  }
  if (!version()) await reachable();
  if (mine !== shown) return;
  const drawn = version();
  await VIEWS[name].show(args, how === "in place" ? undefined : (place?.own ?? {}));
  if (mine !== shown) return;
  if (place) returnTo(place, byId(name));
  Object.assign(mine, { isInPlace: true, drawn });
  refresh();
}

/** It waits for a view that is still drawing, which steady writes would otherwise never let finish. */
function refresh() {
  if (shown.drawn && shown.drawn !== version()) show("in place");
}

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector("[data-close]").addEventListener("click", () => dialog.close());
}
addEventListener("arrived", ({ detail }) => show(detail));
addEventListener("heard", refresh);
addEventListener("pagehide", leave);
show("again");
