// Search by colours and their shares of the picture.

import { search as ask } from "./api.js";
import { byId, counted, element } from "./dom.js";
import { where } from "./filters.js";
import { status } from "./http.js";
import { bar } from "./pictures.js";
import { Results } from "./results.js";
import { amend, currentRoute, step } from "./route.js";
import { notice } from "./states.js";

// A word is sent as it is, and stands for its whole family. Its shade here is only what is drawn.
const WORDS = {
  red: "#c8322b",
  orange: "#e07b2a",
  yellow: "#eac73a",
  green: "#4f8f3e",
  blue: "#2a4f9e",
  purple: "#70459b",
  pink: "#e593b0",
  brown: "#7a4f2e",
  white: "#f8f8f8",
  grey: "#8a8a8a",
  black: "#111111",
};
const SWATCHES = {
  ...Object.fromEntries(Object.keys(WORDS).map((word) => [word[0].toUpperCase() + word.slice(1), word])),
  Teal: "#238f8a",
  Sky: "#7db3e0",
  Sand: "#c9a882",
};
const SPELLING = new RegExp(`([\\da-f]{6}|${Object.keys(WORDS).join("|")})-([1-9]\\d*)`, "g");
const FIRST_SHARE = 30; // shares are whole percents here, so that their sum is exact
const PAUSE_MS = 150;

const results = new Results(byId("colors-results"), byId("colors-summary"));
const ignoring = byId("ignore-background");
const wanted = [];
let timer;
let adjusted; // the slider or the picker that made the present address. Its further moves are no new step

const paintOf = (color) => WORDS[color] ?? color;
const totalOf = (some) => some.reduce((sum, { share }) => sum + share, 0);

/** One colour picked twice counts once, with both shares. */
function fractions() {
  const shares = new Map();
  for (const { color, share } of wanted) shares.set(color, (shares.get(color) ?? 0) + share);
  return [...shares].map(([color, share]) => ({ color, paint: paintOf(color), share: share / 100 }));
}

/** The largest of the others give way, so that the whole stays within the picture. */
function makeRoomFor(entry) {
  const others = wanted.filter((other) => other !== entry);
  entry.share = Math.min(entry.share, 100 - others.length);
  while (totalOf(wanted) > 100) others.reduce((a, b) => (b.share > a.share ? b : a)).share--;
}

function add(color, share) {
  const entry = { color, share };
  entry.picker = element("input", { type: "color", value: paintOf(color) });
  entry.name = element("span.meaning.muted");
  entry.slider = element("input", { type: "range", min: 1, max: 100 });
  entry.output = element("output", { "aria-hidden": "true" });
  entry.remover = element("button.icon", {}, "×");
  const row = element("li.row", {}, entry.picker, entry.name, entry.slider, entry.output, entry.remover);
  row.addEventListener("input", ({ target }) => {
    if (target === entry.picker) entry.color = target.value;
    entry.share = entry.slider.valueAsNumber;
    makeRoomFor(entry);
    draw();
    clearTimeout(timer);
    timer = setTimeout(changed, PAUSE_MS, target);
  });
  row.addEventListener("change", ({ target }) => changed(target));
  entry.remover.addEventListener("click", () => {
    wanted.splice(wanted.indexOf(entry), 1);
    row.remove();
    changed();
    (wanted.at(-1)?.slider ?? byId("swatches").firstChild).focus();
  });
  wanted.push(entry);
  byId("wanted").append(row);
  makeRoomFor(entry);
}

function pick(color) {
  add(color, FIRST_SHARE);
  changed();
  wanted.at(-1).slider.focus();
}

function draw() {
  wanted.forEach(({ color, share, picker, name, slider, output, remover }, at) => {
    name.textContent = color in WORDS ? `Any ${color}` : color;
    picker.ariaLabel = `Colour ${at + 1}`;
    remover.ariaLabel = `Remove colour ${at + 1}`;
    Object.assign(slider, {
      value: share,
      ariaLabel: `Share of colour ${at + 1}`,
      ariaValueText: `${share}%`,
    });
    output.value = `${share}%`;
  });
  const rest = 100 - totalOf(wanted);
  byId("wanted-bar").replaceChildren(bar(fractions()));
  byId("wanted-rest").hidden = !wanted.length;
  byId("wanted-rest").textContent = rest
    ? `The other ${rest}% can be anything.`
    : "These fill the whole picture.";
  for (const swatch of byId("swatches").children) swatch.disabled = wanted.length >= status.limits.colors;
}

const spelled = () =>
  wanted.map(({ color, share }) => `${color.replace("#", "")}-${share}`).join("_") || undefined;

function changed(control) {
  clearTimeout(timer);
  timer = undefined;
  if (currentRoute().view !== "colors") return;
  const record = control && control === adjusted ? amend : step;
  adjusted = control;
  record({ colors: spelled(), plain: ignoring.checked ? "ignored" : undefined, k: undefined });
}

function take({ colors, plain }) {
  ignoring.checked = Boolean(plain);
  if (colors === spelled() || timer) return; // a slider is still moving
  wanted.length = 0;
  byId("wanted").replaceChildren();
  const given = [...(colors ?? "").matchAll(SPELLING)].slice(0, status.limits.colors);
  for (const [, color, share] of given) add(color in WORDS ? color : `#${color}`, Number(share));
}

export async function show(args) {
  take(args);
  draw();
  const colors = fractions();
  if (!colors.length) {
    return results.reset(
      notice("Add a colour to start", "Then slide to set its share, or narrow it to an exact shade."),
    );
  }
  const asked = {
    colors: JSON.stringify(Object.fromEntries(colors.map(({ color, share }) => [color, share]))),
    ignore_background: ignoring.checked,
    where: where(),
  };
  const query = { role: "Query", name: "The wanted colours", colors };
  await results.run(args, async (k, signal) => {
    const { hits, seconds } = await ask("query-colors", { ...asked, k }, signal);
    const none = { title: "No picture was found with these colours", advice: "Try another shade, or fewer." };
    const summary = `The closest ${counted(hits.length, "picture")}`;
    return { hits, seconds, query, summary, verdict: !hits.length && none };
  });
}

ignoring.addEventListener("change", () => changed());
byId("swatches").append(
  ...Object.entries(SWATCHES).map(([name, color]) =>
    element("button", {
      title: name,
      "aria-label": name,
      style: { background: paintOf(color) },
      onclick: () => pick(color),
    }),
  ),
);
