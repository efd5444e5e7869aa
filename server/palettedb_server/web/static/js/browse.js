// The collection in the order of its ids, fetched a page at a time as it is scrolled.

import { get, superseding } from "./api.js";
import { button, byId, counted, element } from "./dom.js";
import { noneMatch, where } from "./filters.js";
import { Grid } from "./grid.js";
import { idLine, thumbnail } from "./pictures.js";
import { go, linkTo } from "./route.js";
import { emptyCollection, failed, notice, waiting } from "./states.js";

const PAGE = 240;

const state = byId("browse-state");
const jump = byId("jump");
const nextSignal = superseding();
const grid = new Grid(byId("grid"), tileOf, () => listing.wantsMore && loadPage());
let listing = {};

function tileOf(id) {
  return element(
    "a.tile",
    { href: linkTo("search", { like: id }) },
    element("div.stage", {}, thumbnail(id)),
    idLine(id),
  );
}

async function loadPage() {
  const { start, signal } = listing;
  listing.wantsMore = false;
  try {
    const [page, { count }] = await Promise.all([
      get("ids", { where: where(), start, after: grid.last, limit: PAGE }, signal),
      get("count", { where: where() }, signal),
    ]);
    listing.wantsMore = page.more;
    const found = counted(count, "picture") + (where() ? " in the filter" : "");
    byId("browse-count").textContent = count ? `${found}. Click one to search from it.` : "";
    state.replaceChildren(page.ids.length || grid.last ? "" : nothing(count));
    grid.add(page.ids);
  } catch (error) {
    if (!signal.aborted) state.replaceChildren(failed("The pictures could not be listed", error, loadPage));
  }
}

function nothing(count) {
  if (!count) return where() ? noneMatch() : emptyCollection();
  const restart = button("Back to the start", () => go("browse"));
  return notice(
    "No id comes at or after that",
    "Ids are in order, with capitals before small letters.",
    restart,
  );
}

jump.addEventListener("submit", (event) => {
  event.preventDefault();
  go("browse", { start: jump.elements.start.value || undefined });
});

/** Comes back to the same place in the grid, unless the listing has changed. */
export function show({ start }) {
  if (grid.last && start === listing.start && where() === listing.where) {
    scrollTo(0, listing.scrolled);
    return grid.draw();
  }
  listing = { start, where: where(), signal: nextSignal(), scrolled: 0 };
  jump.elements.start.value = start ?? "";
  grid.clear();
  state.replaceChildren(waiting("Loading"));
  loadPage();
}

export function leave() {
  listing.scrolled = scrollY;
}
