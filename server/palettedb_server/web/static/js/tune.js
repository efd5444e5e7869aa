// Runs Tune, and shows its progress and what it gained.

import { get, job, superseding } from "./api.js";
import { drawCurve } from "./curve.js";
import { byId, counted, element, percent } from "./dom.js";
import { methodOptions } from "./methods.js";
import { failed, notice, working } from "./states.js";

const STAGES = {
  sampling: "Gathering the queries",
  preparing: "Preparing the queries",
  searching: "Searching for better parameters",
  judging: "Judging on held-out queries",
  "fitting palettes": "Fitting the palettes",
  "trying palettes": "Trying the palettes",
  rebuilding: "Rebuilding the records",
};
const fixed = (value) => value.toFixed(3);
const MEASURES = [
  { key: "acc_at_1", name: "Found first", words: (value) => percent(value, 1), sign: 1 },
  { key: "acc_at_10", name: "Found in the first ten", words: (value) => percent(value, 1), sign: 1 },
  { key: "mean_average_precision", name: "Mean average precision", words: fixed, sign: 1 },
  { key: "anmrr", name: "ANMRR (lower is better)", words: fixed, sign: -1 },
];

const [form, state, curve] = [byId("tune-form"), byId("tune-state"), byId("curve")];
const fields = form.elements;
const [nextSignal, nextListing] = [superseding(), superseding()];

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

function showMetrics({ before, after }) {
  const rows = MEASURES.map(({ key, name, words, sign }) => {
    const [was, is] = [words(before[key]), words(after[key])];
    const kind = was === is ? "" : sign * (after[key] - before[key]) > 0 ? ".better" : ".worse";
    return [name, element("td", {}, was), element(`td${kind}`, {}, is)];
  });
  const caption = `On ${counted(after.queries, "held-out query", "held-out queries")}`;
  fill(byId("tune-metrics"), caption, ["Measure", "Before", "After"], rows);
}

/** Always read from the database, so that it is true after a cancel too. */
async function showParameters(found) {
  const [method, signal] = [fields.method.value, nextListing()];
  const info = await get("info", {}, signal).catch(() => ({})); // starting a tune says what is wrong
  if (signal.aborted) return;
  const cell = (value) => element("td", {}, String(Number(value.toPrecision(4))));
  const inUse = Object.entries(info.parameters?.[method] ?? {});
  const rows = inUse.map(([name, value]) => [name, cell(value), found && cell(found[name])]);
  const headings = ["Parameter", "In use", ...(found ? ["Best found"] : [])];
  fill(byId("tune-parameters"), `Parameters of ${method}`, headings, rows);
}

function verdictOf({ applied, palette_refitted, failed: unusable }, { dry_run, refit_palette }) {
  if (dry_run)
    return notice("Dry run: nothing was stored", "Untick “Dry run” and start again to keep a gain.");
  const notes = [
    applied
      ? "Searches use it from now on."
      : "What was found did no better on the held-out queries. More samples may show a difference.",
    refit_palette &&
      (palette_refitted ? "The palettes were refitted." : "The palettes were kept: new ones did worse."),
    unusable.length && `${counted(unusable.length, "label")} could not be used.`,
  ];
  return notice(
    applied ? "The result was stored" : "The present parameters stay",
    notes.filter(Boolean).join(" "),
  );
}

function clearReport() {
  curve.hidden = byId("tune-metrics").hidden = true;
}

function lock(locked) {
  for (const field of fields) field.disabled = locked;
}

/** `work(signal, report)` gives the state to end on, and any parameters that it found. */
async function run(title, work) {
  const signal = nextSignal();
  const progress = working(title, nextSignal, STAGES);
  let end;
  clearReport();
  state.replaceChildren(progress.node);
  state.focus();
  if (state.offsetTop > form.offsetTop) state.scrollIntoView(); // on a phone it is below the form
  lock(true);
  try {
    end = await work(signal, progress.report);
  } catch (error) {
    const stopped = notice("Cancelled", "The parameters in use are below. Start again when you like.");
    end = { node: signal.aborted ? stopped : failed(`${title} failed`, error, () => run(title, work)) };
  }
  lock(false);
  end.node.role ??= "status";
  state.replaceChildren(end.node);
  showParameters(end.found);
}

async function tune(signal, report) {
  const asked = {
    method: fields.method.value,
    folders: fields.folders.value,
    samples: fields.samples.valueAsNumber,
    generations: fields.generations.valueAsNumber,
    refit_palette: fields.refit_palette.checked,
    dry_run: fields.dry_run.checked,
  };
  const fitness = [];
  const result = await job("tune", asked, signal, (progress) => {
    report(progress);
    if (progress.fitness === null) return;
    fitness.push(progress.fitness);
    drawCurve(curve, fitness);
  });
  drawCurve(curve, result.fitness);
  showMetrics(result);
  return { node: verdictOf(result, asked), found: result.parameters };
}

async function restore(signal, report) {
  const method = fields.method.value;
  await job("reset-tuning", { method }, signal, report);
  return { node: notice("Defaults restored", `${method} has its built-in parameters again.`) };
}

function offer() {
  const advice =
    "A genetic search tries parameters on half of the queries. They are stored only if they also win on the other half.";
  clearReport();
  state.replaceChildren(notice("Choose a method, then start tuning", advice));
  showParameters();
}

export function show() {
  if (!state.firstChild) offer();
}

fields.method.append(...methodOptions());
fields.method.addEventListener("change", offer);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  run("Tuning", tune);
});
byId("tune-reset").addEventListener("click", () => {
  if (confirm(`Discard the tuned parameters of ${fields.method.value}?`)) run("Restoring", restore);
});
