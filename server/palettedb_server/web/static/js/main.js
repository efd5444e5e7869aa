// Starts the page, and shows the view that the address names.

import { get, status } from "./api.js";
import * as browse from "./browse.js";
import * as colors from "./colors.js";
import { byId } from "./dom.js";
import * as duplicates from "./duplicates.js";
import { currentRoute } from "./route.js";
import * as search from "./search.js";
import * as tune from "./tune.js";

const VIEWS = { browse, search, colors, duplicates, tune };
const POLL_MS = 2000;

let shown;

function show() {
  const { view, args } = currentRoute();
  const name = Object.hasOwn(VIEWS, view) ? view : "browse";
  const heading = byId(name).querySelector("h1");
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  VIEWS[shown]?.leave?.();
  if (name !== shown) {
    for (const other of Object.keys(VIEWS)) {
      byId(other).hidden = other !== name;
      linkOf(other).ariaCurrent = other === name ? "page" : null;
    }
    heading.parentNode.append(byId("filters"));
    byId("filters").hidden = name === "tune";
    document.title = `${heading.textContent} · palettedb`;
    scrollTo(0, 0);
    if (shown) heading.focus({ preventScroll: true });
    shown = name;
  }
  linkOf(name).hash = name === view ? location.hash : name; // a tab leads back to where it was left
  VIEWS[name].show(args);
}

const linkOf = (name) => document.querySelector(`nav a[href*="#${name}"]`);

/** The banner waits for a second answer, since kernels that are already compiled load in a moment. */
async function watchPreparation() {
  while (status.preparing) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    Object.assign(status, await get("/status").catch(() => ({ preparing: false })));
    byId("preparing").hidden = !status.preparing;
  }
}

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector("[data-close]").addEventListener("click", () => dialog.close());
}
history.scrollRestoration = "manual";
byId("database").textContent = byId("database").title = status.name;
addEventListener("hashchange", show);
addEventListener("filterchange", show);
show();
watchPreparation();
