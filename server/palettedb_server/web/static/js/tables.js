// Tune's tables: quality before and after, and the parameters in use.

import { byId, counted, element, percent } from "./dom.js";

const fixed = (value) => value.toFixed(3);
const MEASURES = [
  { key: "acc_at_1", name: "Found first", words: (value) => percent(value, 1), sign: 1 },
  { key: "acc_at_10", name: "Found in the first ten", words: (value) => percent(value, 1), sign: 1 },
  { key: "mean_average_precision", name: "Mean average precision", words: fixed, sign: 1 },
  { key: "anmrr", name: "ANMRR (lower is better)", words: fixed, sign: -1 },
];

function fill(panel, caption, headings, rows) {
  const row = ([name, ...cells]) => element("tr", {}, element("th", { scope: "row" }, name), cells);
  panel.hidden = !rows.length;
  panel.replaceChildren(
    element(
      "table",
      {},
      element("caption", {}, caption),
      element(
        "thead",
        {},
        element(
          "tr",
          {},
          headings.map((heading) => element("th", { scope: "col" }, heading)),
        ),
      ),
      element("tbody", {}, rows.map(row)),
    ),
  );
}

export function showMetrics(result) {
  byId("tune-metrics").hidden = !result;
  if (!result) return;
  const { before, after } = result;
  const rows = MEASURES.map(({ key, name, words, sign }) => {
    const [was, is] = [words(before[key]), words(after[key])];
    const kind = was === is ? "" : sign * (after[key] - before[key]) > 0 ? ".better" : ".worse";
    return [name, element("td", {}, was), element(`td${kind}`, {}, is)];
  });
  const caption = `On ${counted(after.queries, "held-out query", "held-out queries")}`;
  fill(byId("tune-metrics"), caption, ["Measure", "Before", "After"], rows);
}

export function showParameters(method, inUse = {}, found) {
  const cell = (value) => element("td", {}, String(Number(value.toPrecision(4))));
  const rows = Object.entries(inUse).map(([name, value]) => [name, cell(value), found && cell(found[name])]);
  const headings = ["Parameter", "In use", ...(found ? ["Best found"] : [])];
  fill(byId("tune-parameters"), `Parameters of ${method}`, headings, rows);
}
