// Groups of copies, each with its suggested keeper first.

import { get, job, superseding } from "./api.js";
import { openDetail, storedSide } from "./detail.js";
import { button, byId, counted, element } from "./dom.js";
import { noneMatch, where } from "./filters.js";
import { card } from "./results.js";
import { emptyCollection, failed, notice, working } from "./states.js";

const GROUPS_AT_ONCE = 24;
const COPIES_AT_ONCE = 16;

const [node, summary] = [byId("groups"), byId("duplicates-summary")];
const nextSignal = superseding();
let shownFor = null;

function settle(words, ...content) {
  const hadFocus = node.contains(document.activeElement);
  summary.textContent = words;
  node.replaceChildren(...content);
  if (hadFocus) node.focus({ preventScroll: true });
}

function offer() {
  nextSignal();
  const advice =
    "Each group of copies comes with a suggested keeper: the largest and least cropped. Nothing is deleted.";
  settle(
    "",
    notice("Look for copies within the collection", advice, button("Find duplicates", find, ".primary")),
  );
}

/** Fills `list` with the first `step` items, and gives the button that adds the next ones. */
function inSteps(list, items, step, nodeOf, noun) {
  const more = button("", () => {
    const next = list.children.length;
    extend();
    list.children[next].querySelector("a").focus({ preventScroll: true });
  });
  function extend() {
    const start = list.children.length;
    list.append(...items.slice(start, start + step).map((item, at) => nodeOf(item, start + at)));
    more.hidden = list.children.length === items.length;
    more.textContent = `Show more (${counted(items.length - list.children.length, noun)} left)`;
  }
  extend();
  return more;
}

async function comparison(keeper, copy) {
  const sides = await Promise.all([storedSide("Keeper", keeper), storedSide("Copy", copy)]);
  const [kept, other] = sides.map(({ record }) => record);
  const scale = (other.width * other.height) / (kept.width * kept.height);
  return {
    title: "The keeper and a copy",
    reason: "The keeper is a suggestion: the largest and least cropped of its group.",
    traits: [
      kept.digest === other.digest
        ? "The identical file"
        : `The copy has ${Math.round(100 * scale)}% of the pixels`,
    ],
    sides,
  };
}

function group({ ids }) {
  const member = (id, at) => {
    const size = element("span.muted");
    get("record", { id }).then(
      ({ width, height }) => (size.textContent = `${width} × ${height}`),
      () => (size.textContent = "Unavailable"),
    );
    const open = () =>
      openDetail(ids.length - 1, Math.max(0, at - 1), (copy) => comparison(ids[0], ids[copy + 1]));
    return card({ id, badge: at === 0 && "Keeper", lead: size, open });
  };
  const list = element("ul.cards");
  const more = inSteps(list, ids, COPIES_AT_ONCE, member, "picture");
  return element("li.panel.group", {}, element("h2.hint", {}, counted(ids.length, "picture")), list, more);
}

async function find() {
  const signal = nextSignal();
  const progress = working("Comparing the pictures", offer);
  const again = () => button("Look again", find);
  settle("", progress.node);
  try {
    const { count } = await get("count", { where: where() }, signal);
    if (!count) return settle("", where() ? noneMatch() : emptyCollection());
    const groups = await job("duplicates", { where: where() }, signal, progress.report);
    if (!groups.length) {
      const advice = `None of the ${counted(count, "picture")} is a copy of another. Look again after adding more.`;
      return settle("", notice("No duplicates", advice, again()));
    }
    const spare = groups.reduce((sum, { ids }) => sum + ids.length - 1, 0);
    const list = element("ul.groups", { "aria-label": "Groups of copies" });
    const more = inSteps(list, groups, GROUPS_AT_ONCE, group, "group");
    settle(
      `${counted(groups.length, "group")}, with ${counted(spare, "spare copy", "spare copies")}`,
      list,
      more,
      again(),
    );
  } catch (error) {
    if (!signal.aborted) settle("", failed("The search for duplicates failed", error, find));
  }
}

/** The work goes on, and its result stays, while other views are shown. */
export function show() {
  if (shownFor !== where()) offer();
  shownFor = where();
}
