// The dialog that compares two pictures: side by side with their palettes, or one on the other.

import { get } from "./api.js";
import { button, byId, element, redraw } from "./dom.js";
import { overlay } from "./overlay.js";
import { bar, facts, framed, legend } from "./pictures.js";
import { linkTo } from "./route.js";
import { failed, waiting } from "./states.js";

const MODES = { pair: "Side by side", blink: "Blink", swipe: "Swipe" };
const MODE_KEYS = { p: "pair", b: "blink", s: "swipe" };

const [dialog, title, body] = [byId("detail"), byId("detail-title"), byId("detail-body")];
let series;
let chosenMode = "pair";

export async function storedSide(role, id, signal) {
  const record = await get("record", { id }, signal);
  return { role, name: id, id, colors: record.colors, record };
}

function figure(side) {
  const { role, name, id, src, colors, record } = side;
  return element(
    "figure",
    { "aria-label": role },
    element("figcaption", {}, element("p.hint", {}, role), element("p.name", {}, name)),
    element("div.stage", {}, id || src ? framed(side) : bar(colors)),
    bar(colors),
    legend(colors),
    record && facts(record),
  );
}

function choose(mode) {
  chosenMode = mode;
  if (series.comparison) draw(series.comparison);
}

function draw(comparison) {
  const { reason, traits, sides, corners } = comparison;
  const mode = corners ? chosenMode : "pair";
  const modeButton = ([name, label]) =>
    button(label, () => choose(name), "", { "aria-pressed": name === mode, "data-key": name });
  const trait = (words) => element("li", {}, words);
  title.textContent = comparison.title;
  redraw(
    body,
    element("p.muted", {}, reason),
    element(
      "div.row.wrapping",
      {},
      element("ul.traits", {}, traits.map(trait)),
      corners &&
        element("div.modes", { role: "group", "aria-label": "View" }, Object.entries(MODES).map(modeButton)),
    ),
    mode === "pair" ? element("div.pair", {}, sides.map(figure)) : overlay(mode, comparison),
    element("a.button", { href: linkTo("search", { like: sides[1].id }) }, "Search from this picture"),
  );
}

async function turnTo(at) {
  const mine = (series = { ...series, at: (at + series.count) % series.count });
  try {
    mine.comparison = await mine.comparisonAt(mine.at);
    if (mine === series) draw(mine.comparison);
  } catch (error) {
    if (mine !== series) return;
    title.textContent = "Details";
    redraw(
      body,
      failed("The picture could not be read", error, () => turnTo(at)),
    );
  }
}

/**
 * Opens number `at` of `count` comparisons. `comparisonAt` gives a `title`, a `reason`, `traits` and two `sides`,
 * and `corners` where they were aligned.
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
dialog.addEventListener("keydown", ({ key, target, altKey, ctrlKey, metaKey }) => {
  if (altKey || ctrlKey || metaKey) return;
  const step = !target.matches("input") && { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) turnTo(series.at + step);
  else if (key.toLowerCase() in MODE_KEYS) choose(MODE_KEYS[key.toLowerCase()]);
});
