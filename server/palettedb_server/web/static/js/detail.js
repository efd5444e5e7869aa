// The dialog that compares two pictures: side by side with their palettes, or one on the other.

import { get, superseding } from "./api.js";
import { button, byId, element, redraw } from "./dom.js";
import { overlay } from "./overlay.js";
import { pair } from "./pair.js";
import { linkTo } from "./route.js";
import { failed, waiting } from "./states.js";
import { timelines } from "./timelines.js";
import { Zoom } from "./zoom.js";

const MODES = { pair: "Side by side", blink: "Blink", swipe: "Swipe" };
const MODE_KEYS = { p: "pair", b: "blink", s: "swipe" };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 1 / 2 };

const [dialog, title, body] = [byId("detail"), byId("detail-title"), byId("detail-body")];
const nextSignal = superseding();
let series;
let shown; // the `comparison`, its `sides` at the chosen `moment`, their `zoom`, and the nodes that hold them
let chosenMode = "pair";

export async function storedSide(role, id, signal) {
  const record = await get("record", { id }, signal);
  return { role, name: id, id, colors: record.colors, record };
}

function drawPictures() {
  const { comparison, sides, zoom, pictures, modes } = shown;
  const mode = comparison.corners ? chosenMode : "pair";
  const { node, panes } =
    mode === "pair" ? pair(comparison, sides) : overlay(mode, sides, comparison.corners);
  for (const each of modes) each.ariaPressed = each.dataset.key === mode;
  redraw(pictures, node);
  zoom.hold(panes);
}

function choose(mode) {
  chosenMode = mode;
  if (shown?.sides) drawPictures();
}

async function turnToMoment(moment) {
  if (!shown) return; // the next comparison is on its way
  const mine = Object.assign(shown, { moment });
  const isWanted = () => mine === shown && mine.moment === moment;
  mine.pictures.ariaBusy = true;
  try {
    const frames = (await mine.comparison.frames?.framesAt(moment)) ?? [];
    if (!isWanted()) return;
    mine.sides = mine.comparison.sides.map((side, at) => ({ ...side, ...frames[at], finePrint: true }));
    drawPictures();
  } catch (error) {
    if (!isWanted()) return;
    redraw(
      mine.pictures,
      failed("The frames could not be read", error, () => turnToMoment(moment)),
    );
  }
  mine.pictures.ariaBusy = false;
}

function draw(comparison) {
  const { reason, traits, sides, corners, frames } = comparison;
  const modes = Object.entries(MODES).map(([key, label]) =>
    button(label, () => choose(key), "", { "data-key": key }),
  );
  const [roles, trait] = [sides.map(({ role }) => role), (words) => element("li", {}, words)];
  shown = { comparison, modes, zoom: new Zoom(), pictures: element("div.pictures", { tabindex: -1 }) };
  title.textContent = comparison.title;
  redraw(
    body,
    element("p.muted", {}, reason),
    element(
      "div.row.wrapping",
      {},
      element("ul.traits", {}, traits.map(trait)),
      shown.zoom.controls(sides[1].differences),
      corners && element("div.modes", { role: "group", "aria-label": "View" }, modes),
    ),
    frames && timelines(roles, frames, turnToMoment),
    shown.pictures,
    element("a.button", { href: linkTo("search", { like: sides[1].id }) }, "Search from this picture"),
  );
  turnToMoment(0);
}

async function turnTo(at) {
  const signal = nextSignal();
  series.at = (at + series.count) % series.count;
  shown = undefined;
  body.ariaBusy = true;
  try {
    const comparison = await series.comparisonAt(series.at, signal);
    signal.throwIfAborted();
    draw(comparison);
  } catch (error) {
    if (signal.aborted) return;
    title.textContent = "Details";
    redraw(
      body,
      failed("The picture could not be read", error, () => turnTo(at)),
    );
  }
  body.ariaBusy = false;
}

/**
 * Opens number `at` of `count` comparisons. `comparisonAt(at, signal)` gives a `title`, a `reason`,
 * `traits` and two `sides`, with `corners` where they were aligned, and `frames` where either has many.
 */
export function openDetail(count, at, comparisonAt) {
  series = { count, comparisonAt };
  title.textContent = "Details";
  body.replaceChildren(waiting("Loading"));
  byId("detail-previous").hidden = byId("detail-next").hidden = count < 2;
  dialog.showModal();
  turnTo(at);
}

byId("detail-previous").addEventListener("click", () => turnTo(series.at - 1));
byId("detail-next").addEventListener("click", () => turnTo(series.at + 1));
dialog.addEventListener("close", () => dialog.open || nextSignal());
dialog.addEventListener("keydown", ({ key, target, altKey, ctrlKey, metaKey }) => {
  if (altKey || ctrlKey || metaKey) return;
  const step = !target.matches("input, .zoomed") && { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) turnTo(series.at + step);
  else if (key in ZOOM_KEYS) shown?.zoom.by(ZOOM_KEYS[key]);
  else if (key.toLowerCase() in MODE_KEYS) choose(MODE_KEYS[key.toLowerCase()]);
});
