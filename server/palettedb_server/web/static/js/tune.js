// Runs Tune. What it says of a run is worked out from the database as it is now, so that it stays true.

import { job, superseding } from "./api.js";
import { database, recheck } from "./connection.js";
import { drawCurve } from "./curve.js";
import { byId, counted, redraw } from "./dom.js";
import { recall, remember } from "./memory.js";
import { offerMethods } from "./methods.js";
import { amend } from "./route.js";
import { failed, notice, working } from "./states.js";
import { showMetrics, showParameters } from "./tables.js";

const STAGES = {
  sampling: "Gathering the queries",
  preparing: "Preparing the queries",
  searching: "Searching for better parameters",
  judging: "Judging on held-out queries",
  "fitting palettes": "Fitting the palettes",
  "trying palettes": "Trying the palettes",
  rebuilding: "Rebuilding the records",
};

const [form, state, curve] = [byId("tune-form"), byId("tune-state"), byId("curve")];
const fields = form.elements;
const inputs = [...fields].filter(({ name }) => name);
const nextSignal = superseding();
const valueOf = (input) => input[{ checkbox: "checked", number: "valueAsNumber" }[input.type] ?? "value"];
let isRunning = false;
let shownArgs;

// The last run: its `path`, what was `asked`, the `method` in view, and the generation at which it `began`.
// One that finished has a `result` and the generation at which it `ended`. One that failed has an `error`.
let last = recall("tune");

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

function restored({ method }) {
  if (!method) return notice("Defaults restored", "Every method and the palettes are as built in.");
  const advice = `${method} has its built-in parameters again.`;
  return database.info.palette_fitted
    ? notice("Parameters restored", `${advice} The palettes are still the refitted ones.`)
    : notice("Defaults restored", advice);
}

/** A stop can cross with the commit, so only the database can say whether anything was stored. */
function unfinished({ path, asked, began, error }) {
  if (error && !["offline", "unavailable", "cancelled"].includes(error.reason)) return;
  if (asked.dry_run || began === database.info.generation) return;
  const work = path === "tune" ? "tune" : "restore";
  const advice = `The ${work} was stored before it could be stopped, or another has been since. What is in use is below.`;
  return notice("Stopped, but the tuning has changed", advice);
}

function outcomeOf(run) {
  if (!run) {
    const advice =
      "A genetic search tries parameters on half of the queries. They are stored only if they also win on the other half.";
    return notice("Choose a method, then start tuning", advice);
  }
  const { path, asked, result, error } = run;
  if ("ended" in run) return path === "tune" ? verdictOf(result, asked) : restored(asked);
  const again = () => start(path, path === "tune" ? settings() : asked);
  return (
    unfinished(run) ??
    (error
      ? failed(`${path === "tune" ? "Tuning" : "Restoring"} failed`, error, again)
      : notice("Cancelled", "The parameters in use are the same as before. Start again when you like."))
  );
}

function draw() {
  const [{ generation, parameters, palette_fitted }, method] = [database.info, fields.method.value];
  const run =
    !isRunning && last?.method === method && (last.ended ?? generation) === generation ? last : undefined;
  for (const field of fields) field.disabled = isRunning;
  byId("tune-palettes").hidden = !palette_fitted;
  showParameters(method, parameters[method], run?.result?.parameters);
  showMetrics(run?.result);
  if (isRunning) return;
  const outcome = outcomeOf(run);
  outcome.role ??= "status";
  if (!outcome.isEqualNode(state.firstChild)) redraw(state, outcome);
  drawCurve(curve, run?.result?.fitness ?? []);
}

async function start(path, asked) {
  const [signal, fitness] = [nextSignal(), []];
  const progress = working(path === "tune" ? "Tuning" : "Restoring", nextSignal, STAGES);
  isRunning = true;
  draw();
  drawCurve(curve, fitness);
  state.replaceChildren(progress.node);
  state.focus();
  if (state.offsetTop > form.offsetTop) state.scrollIntoView(); // on a phone it is below the form
  await recheck();
  last = { path, asked, method: fields.method.value, began: database.info.generation };
  remember("tune", last); // a reload stops the work
  try {
    last.result = await job(path, asked, signal, (event) => {
      progress.report(event);
      if (event.fitness === null) return;
      fitness.push(event.fitness);
      drawCurve(curve, fitness);
    });
  } catch ({ reason, message }) {
    if (!signal.aborted) last.error = { reason, message };
  }
  await recheck();
  if ("result" in last) last.ended = database.info.generation;
  remember("tune", last);
  isRunning = false;
  draw();
}

const settings = () => Object.fromEntries(inputs.map((input) => [input.name, valueOf(input)]));

export function show(args) {
  if (!isRunning && shownArgs !== JSON.stringify(args)) {
    shownArgs = JSON.stringify(args);
    form.reset();
    for (const input of inputs.filter(({ name }) => name in args)) {
      if (input.type === "checkbox") input.checked = args[input.name] === "true";
      else input.value = args[input.name];
    }
  }
  draw();
}

function restore(question, asked) {
  if (confirm(question)) start("reset-tuning", asked);
}

for (const field of fields) field.disabled = true; // until the address has filled them
offerMethods(fields.method);
form.addEventListener("change", () => amend(settings()));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  start("tune", settings());
});
byId("tune-reset").addEventListener("click", () => {
  const method = fields.method.value;
  restore(`Discard the tuned parameters of ${method}?`, { method });
});
byId("tune-reset-all").addEventListener("click", () =>
  restore("Discard the refitted palettes, and the tuned parameters of every method?", {}),
);
