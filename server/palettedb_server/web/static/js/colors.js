// Search by colours and their shares of the picture.

import { search as ask, status } from "./api.js";
import { byId, counted, element } from "./dom.js";
import { where } from "./filters.js";
import { bar } from "./pictures.js";
import { Results } from "./results.js";
import { notice } from "./states.js";

const SWATCHES = {
  Red: "#c8322b",
  Orange: "#e07b2a",
  Yellow: "#eac73a",
  Green: "#4f8f3e",
  Teal: "#238f8a",
  Sky: "#7db3e0",
  Blue: "#2a4f9e",
  Purple: "#70459b",
  Pink: "#e593b0",
  Brown: "#7a4f2e",
  Sand: "#c9a882",
  White: "#f8f8f8",
  Grey: "#8a8a8a",
  Black: "#111111",
};
const FIRST_SHARE = 30; // shares are whole percents here, so that their sum is exact
const PAUSE_MS = 150;

const results = new Results(byId("colors-results"), byId("colors-summary"));
const wanted = [];
let timer;

const totalOf = (some) => some.reduce((sum, { share }) => sum + share, 0);

/** One colour picked twice counts once, with both shares. */
function fractions() {
  const shares = new Map();
  for (const { color, share } of wanted) shares.set(color, (shares.get(color) ?? 0) + share);
  return [...shares].map(([color, share]) => ({ color, share: share / 100 }));
}

/** The largest of the others give way, so that the whole stays within the picture. */
function makeRoomFor(entry) {
  const others = wanted.filter((other) => other !== entry);
  entry.share = Math.min(entry.share, 100 - others.length);
  while (totalOf(wanted) > 100) others.reduce((a, b) => (b.share > a.share ? b : a)).share--;
}

function add(color) {
  const entry = { color, share: FIRST_SHARE };
  entry.picker = element("input", { type: "color", value: color });
  entry.slider = element("input", { type: "range", min: 1, max: 100 });
  entry.output = element("output", { "aria-hidden": "true" });
  entry.remover = element("button.icon", {}, "×");
  const row = element("li.row", {}, entry.picker, entry.slider, entry.output, entry.remover);
  row.addEventListener("input", () => {
    Object.assign(entry, { color: entry.picker.value, share: entry.slider.valueAsNumber });
    makeRoomFor(entry);
    changed();
  });
  entry.remover.addEventListener("click", () => {
    wanted.splice(wanted.indexOf(entry), 1);
    row.remove();
    changed();
    (wanted.at(-1)?.slider ?? byId("swatches").firstChild).focus();
  });
  wanted.push(entry);
  byId("wanted").append(row);
  makeRoomFor(entry);
  changed();
  entry.slider.focus();
}

function draw() {
  wanted.forEach(({ share, picker, slider, output, remover }, at) => {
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

function changed() {
  draw();
  clearTimeout(timer);
  timer = setTimeout(search, PAUSE_MS);
}

function search() {
  const colors = fractions();
  if (!colors.length) {
    return results.reset(
      notice("Add a colour to start", "Then pick its exact shade, and slide to set its share."),
    );
  }
  const asked = {
    colors: JSON.stringify(Object.fromEntries(colors.map(({ color, share }) => [color, share]))),
    ignore_background: byId("ignore-background").checked,
    where: where(),
  };
  const query = { role: "Query", name: "The wanted colours", colors };
  results.run({
    ask: async (k, signal) => ({ ...(await ask("query-colors", { ...asked, k }, signal)), query }),
    summarise: (hits) => `The closest ${counted(hits.length, "picture")}`,
    nothing: () => notice("No picture has these colours", "Try another shade, or fewer colours."),
  });
}

export function show() {
  draw();
  search();
}

byId("ignore-background").addEventListener("change", search);
byId("swatches").append(
  ...Object.entries(SWATCHES).map(([name, color]) =>
    element("button", {
      title: name,
      "aria-label": name,
      style: { background: color },
      onclick: () => add(color),
    }),
  ),
);
