// Sets the two pictures of a comparison side by side, with their palettes and facts.

import { element } from "./dom.js";
import { facts } from "./facts.js";
import { between, UNMOVED } from "./homography.js";
import { bar, framed, legend } from "./pictures.js";
import { placeInWords } from "./timelines.js";

/** A palette is that of the first frame, so it is left out beside another. */
function figure(side, extent) {
  const { role, name, id, src, text, colors, record, at } = side;
  const picture = id || src ? framed(side) : text ? element("q", {}, text) : bar(colors);
  const hasPalette = at === undefined && colors.length > 0;
  return element(
    "figure",
    { "aria-label": role },
    element(
      "figcaption",
      {},
      element("p.hint", {}, at === undefined ? role : `${role}, ${placeInWords(extent, at)}`),
      element("p.name", {}, name),
    ),
    element("div.stage", {}, picture),
    element("div.stack.palette", {}, hasPalette && [bar(colors), legend(colors)]),
    record && facts(record),
  );
}

/** It gives a `node`, and its `panes` to zoom. */
export function pair({ frames, corners }, sides) {
  const figures = sides.map((side, at) => figure(side, frames?.extents[at]));
  const maps = [corners ? between(corners) : UNMOVED, UNMOVED];
  const panes = figures.map((each, at) => ({
    stage: each.querySelector(".stage"),
    isDragged: true,
    ...maps[at],
  }));
  return {
    node: element("div.pair", {}, figures),
    panes: panes.filter(({ stage }) => stage.querySelector("img")),
  };
}
