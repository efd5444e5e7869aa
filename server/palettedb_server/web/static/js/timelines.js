// Where the parts that match lie in the query and in the stored record, with a way to step through them.

import { button, counted, element, percent } from "./dom.js";
import { isStill } from "./frames.js";

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${`${minutes}`.padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const placeInWords = ({ pages }, at) => (pages ? `page ${at}` : `at ${clock(at)}`);

function rangeInWords(extent, [from, to]) {
  if (!extent.pages) return `${clock(from)} to ${clock(to)}`;
  return from === to ? `page ${from}` : `pages ${from} to ${to}`;
}

/** One side's whole length. `point(at)` moves its marker. A page takes up the room before its number. */
function track(role, extent, parts, onPart) {
  const [length, lead] = extent.pages ? [extent.pages, 1] : [extent.seconds, 0];
  const share = (amount) => percent(Math.min(amount / length, 1), 3);
  const stretch = ({ range: [from, to], differs }, number) =>
    element(`span.stretch${differs ? ".differs" : ""}`, {
      title: rangeInWords(extent, [from, to]),
      style: { left: share(from - lead), right: share(Math.max(length - to, 0)) },
      onclick: () => onPart(number),
    });
  const marker = element("span.marker");
  const matching = parts.filter(({ differs }) => !differs);
  const label = `${role}: ${matching.map(({ range }) => rangeInWords(extent, range)).join(", ")}`;
  return {
    nodes: [
      element("span.hint", {}, role),
      element("div.track", { role: "img", "aria-label": label }, parts.map(stretch), marker),
      element("span.hint", {}, extent.pages ? counted(length, "page") : clock(length)),
    ],
    point: (at) => (marker.style.left = share(at - lead / 2)),
  };
}

/** `frames` is what `framesOf` gave. `onMoment(number)` hears of each that is chosen after the first. */
export function timelines(roles, { parts, moments, extents }, onMoment) {
  const slider = element("input", {
    type: "range",
    max: moments.length - 1,
    value: 0,
    "aria-label": "Moment",
  });
  const toPart = (number) => choose(moments.indexOf(parts[number].moments[0]));
  const tracks = extents.map((extent, side) => {
    const own = parts.map(({ ranges, differs }) => ({ range: ranges[side], differs }));
    return !isStill(extent) && track(roles[side], extent, own, toPart);
  });
  function buttonOf({ ranges, differs }, number) {
    const words = ranges.flatMap((range, side) => (tracks[side] ? rangeInWords(extents[side], range) : []));
    return button(words.join(differs ? " ≠ " : " ↔ "), () => toPart(number), differs ? ".differs" : "");
  }
  const buttons = parts.map(buttonOf);
  function mark(number) {
    slider.value = number;
    slider.ariaValueText = `${number + 1} of ${moments.length}`;
    tracks.forEach((each, side) => each && each.point(moments[number][side]));
    buttons.forEach((each, at) => (each.ariaPressed = parts[at].moments.includes(moments[number])));
  }
  function choose(number) {
    mark(number);
    onMoment(number);
  }
  slider.addEventListener("input", () => choose(slider.valueAsNumber));
  mark(0);
  const step = moments.length > 1 && [element("span.hint", {}, "Step"), slider];
  return element(
    "div.timelines",
    {},
    [...tracks.map((each) => each.nodes), step].flat(),
    element("div.parts", { role: "group", "aria-label": "Parts" }, buttons),
  );
}
