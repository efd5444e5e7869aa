// The collection in the order of its ids. The grid holds a stretch of them, which grows at either end.

import { countOf, get, superseding } from "./api.js";
import { byId, clamp, counted, element } from "./dom.js";
import { noneMatch, where } from "./filters.js";
import { Grid } from "./grid.js";
import { framed, idLine } from "./pictures.js";
import { go, linkTo } from "./route.js";
import { emptyCollection, failed, waiting } from "./states.js";

const PAGE = 240;
const LARGEST_PAGE = 1000;

const [state, jump, jumpProblem] = [byId("browse-state"), byId("jump"), byId("jump-problem")];
const nextSignal = superseding();
const grid = new Grid(byId("grid"), tileOf, extend);
let listing = { goesOn: {} };

function tileOf(id) {
  return element(
    "a.tile",
    { href: linkTo("search", { like: id }), "data-key": `tile ${id}` },
    element("div.stage", {}, framed({ id })),
    idLine(id),
  );
}

const list = (args, { filter, signal } = listing) =>
  get("ids", { where: filter, limit: PAGE, ...args }, signal);

/** In whole rows, so that what is on the screen keeps its columns. */
function listBefore(id, wanted = PAGE) {
  const limit = clamp(wanted, PAGE, LARGEST_PAGE);
  return list({ before: id, limit: limit - (limit % grid.measure().columns) });
}

async function attempt(work) {
  const { signal } = listing;
  try {
    await work();
  } catch (error) {
    if (signal.aborted) return;
    state.replaceChildren(failed("The pictures could not be listed", error, () => attempt(work)));
  }
}

function extend(edge) {
  const mine = listing;
  if (!mine.goesOn[edge]) return;
  mine.goesOn[edge] = false;
  attempt(async () => {
    const { ids, more } = await (edge === "end" ? list({ after: grid.ids.at(-1) }) : listBefore(grid.ids[0]));
    if (!byId("grid").offsetWidth) return; // the view is listed afresh when it is shown
    mine.goesOn[edge] = more;
    state.replaceChildren();
    if (edge === "end") return grid.hold([...grid.ids, ...ids]);
    const { index, top } = grid.spot();
    grid.hold([...ids, ...grid.ids], { index: index + ids.length, top });
  });
}

/** Lists around `spot`. Where it is the present one, the user may scroll on meanwhile. */
async function open(spot, isPresent) {
  const isAtStart = spot.id === undefined;
  const [earlier, later, count] = await Promise.all([
    isAtStart ? { ids: [], more: false } : listBefore(spot.id, spot.index),
    list({ start: spot.id }),
    countOf(listing.filter, listing.signal),
  ]);
  const ids = [...new Set([...earlier.ids, ...later.ids])];
  const now = isPresent && grid.ids.length && grid.spot();
  const stays = now &&
    ids.includes(now.id) &&
    (now.index || !isAtStart) && { ...now, index: ids.indexOf(now.id) };
  const found = counted(count, "picture") + (listing.filter ? " in the filter" : "");
  byId("browse-count").textContent = count ? `${found}. Click one to search from it.` : "";
  state.replaceChildren(ids.length ? "" : listing.filter ? noneMatch() : emptyCollection());
  listing.goesOn = { start: earlier.more, end: later.more };
  grid.hold(ids, stays || (spot.top === undefined ? {} : { index: earlier.ids.length, top: spot.top }));
}

/** The first id that begins so. If there is none, it says so. */
async function idFrom(start) {
  const [id] = (await list({ start, limit: 1 })).ids;
  if (id?.startsWith(start)) return id;
  const [trimmed, among] = [start.trim(), listing.filter ? " in the filter" : ""];
  if (trimmed && trimmed !== start) return idFrom(trimmed);
  jumpProblem.textContent = `No id${among} begins with “${start}”. Capitals count.`;
}

/** The very start stays the start, even if ids are added before it. */
export function place() {
  if (!grid.ids.length) return {};
  const { id, index, top } = grid.spot();
  return { id: index || listing.goesOn.start ? id : undefined, index, top, active: grid.active };
}

export async function show({ at }, own) {
  const isRelisted = where() !== listing.filter;
  const spot = own ?? (isRelisted ? {} : place());
  if (own) grid.active = own.active;
  listing = { filter: where(), signal: nextSignal(), goesOn: {} };
  if (own || isRelisted) {
    jump.elements.start.value = at ?? "";
    jumpProblem.textContent = "";
    grid.hold([]);
    state.replaceChildren(waiting("Loading"));
  }
  await attempt(async () => {
    const id = at && own && own.top === undefined && (await idFrom(at));
    await open(id ? { id, top: innerHeight / 3 } : spot, !own);
    if (id) grid.focus(id);
  });
}

jump.addEventListener("submit", (event) => {
  event.preventDefault();
  const at = jump.elements.start.value || undefined;
  attempt(async () => {
    if (!at || (await idFrom(at))) go("browse", { at });
  });
});
