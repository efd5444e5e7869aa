// The best fitness of each generation, as a line chart. Its coordinates are percents, so it fits any width.

import { counted, element, percent } from "./dom.js";

const LEAST_GENERATIONS = 10;
const RULES = 4;
const RULE_STEPS = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25];

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Round levels that enclose the values, within the fitness's range of 0 to 1. */
function levelsFor(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const step = RULE_STEPS.find((each) => (RULES - 1) * each >= most - least) ?? 1 / RULES;
  const low = Math.min(Math.floor(least / step) * step, 1 - RULES * step);
  return Array.from({ length: RULES + 1 }, (_, at) => low + at * step);
}

export function drawCurve(figure, fitness) {
  figure.hidden = !fitness.length;
  if (figure.hidden) return;
  const levels = levelsFor(fitness);
  const span = Math.max(fitness.length, LEAST_GENERATIONS);
  const x = (at) => percent(at / (span - 1), 2);
  const y = (value) => percent((levels.at(-1) - value) / (levels.at(-1) - levels[0]), 2);
  const words = `${fitness.at(-1).toFixed(3)} after ${counted(fitness.length, "generation")}`;
  const chart = shape(
    "svg",
    { role: "img", "aria-label": `Fitness from ${fitness[0].toFixed(3)} to ${words}` },
    ...levels.flatMap((level) => [
      shape("line", { class: "rule", x1: 0, x2: "100%", y1: y(level), y2: y(level) }),
      shape("text", { x: -10, y: y(level), dy: 4, "text-anchor": "end" }, Math.abs(level).toFixed(3)),
    ]),
    shape("text", { x: 0, y: "100%", dy: 20 }, "1"),
    shape("text", { x: "50%", y: "100%", dy: 20, "text-anchor": "middle" }, "generation"),
    shape("text", { x: "100%", y: "100%", dy: 20, "text-anchor": "end" }, String(span)),
    ...fitness
      .slice(1)
      .map((value, at) =>
        shape("line", { class: "trace", x1: x(at), y1: y(fitness[at]), x2: x(at + 1), y2: y(value) }),
      ),
    ...fitness.map((value, at) => shape("circle", { cx: x(at), cy: y(value), r: span > 40 ? 1.5 : 3 })),
  );
  figure.replaceChildren(
    element("figcaption", {}, element("h3", {}, "Best fitness"), element("p.hint", {}, words)),
    element("div.plot", {}, chart),
  );
}
