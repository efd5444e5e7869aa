// The dialog that sets two pictures and their palettes side by side.

import { get, thumbnailOf } from "./api.js";
import { byId, element } from "./dom.js";
import { bar, facts, framed, legend } from "./pictures.js";
import { linkTo } from "./route.js";
import { failed, waiting } from "./states.js";

const [dialog, title, body] = [byId("detail"), byId("detail-title"), byId("detail-body")];
let series;

export async function storedSide(role, id) {
  const record = await get("record", { id });
  return { role, name: id, src: thumbnailOf(id), colors: record.colors, record };
}

function figure({ role, name, src, box, colors, record }) {
  return element(
    "figure",
    { "aria-label": role },
    element("figcaption", {}, element("p.hint", {}, role), element("p.name", {}, name)),
    element("div.stage", {}, src ? framed(src, box) : bar(colors)),
    bar(colors),
    legend(colors),
    record && facts(record),
  );
}

async function turnTo(at) {
  const mine = (series = { ...series, at: (at + series.count) % series.count });
  try {
    const { title: verdict, reason, traits, sides } = await mine.comparisonAt(mine.at);
    if (mine !== series) return;
    title.textContent = verdict;
    body.replaceChildren(
      element("p.muted", {}, reason),
      element(
        "ul.traits",
        {},
        traits.map((trait) => element("li", {}, trait)),
      ),
      element("div.pair", {}, sides.map(figure)),
      element(
        "a.button",
        { href: linkTo("search", { like: sides[1].name }), onclick: () => dialog.close() },
        "Search from this picture",
      ),
    );
  } catch (error) {
    if (mine !== series) return;
    title.textContent = "Details";
    body.replaceChildren(failed("The picture could not be read", error, () => turnTo(at)));
  }
}

/** Opens number `at` of `count` comparisons. `comparisonAt` gives a `title`, `reason`, `traits` and two `sides`. */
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
dialog.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey) return;
  if (body.contains(event.target)) dialog.querySelector("[data-close]").focus(); // the body is about to go
  turnTo(series.at + step);
});
