// Finds the groups of copies at the level that the address names, for review. It moves no file.

import { get, job, superseding } from "./api.js";
import { choose, choosing, keepList, keptList, roleOf } from "./choices.js";
import { command } from "./commands.js";
import { database, persist, recheck, version } from "./connection.js";
import { button, byId, bytes, counted, element, redraw } from "./dom.js";
import { noneMatch, where } from "./filters.js";
import { collection, status } from "./http.js";
import { review } from "./review.js";
import { amend, step } from "./route.js";
import { emptyCollection, failed, notice, working } from "./states.js";

const GROUPS_AT_ONCE = 24;
const LEVELS = {
  identical: "Identical files",
  same: "The same picture, at any size",
  edited: "Edited copies too",
  related: "Related pictures too",
};
const DEFAULT_LEVEL = "same";

const [section, levelChoice] = [byId("duplicates"), byId("level")];
const [state, groups, more] = [byId("duplicates-state"), byId("groups"), byId("more-groups")];
const [nextShowing, nextFinding] = [superseding(), superseding()];
let asked = {}; // the `level` and the `filter`, a `key` for both, and how many groups are `shown`
let list; // the `groups` among `count` pictures that were found for a `key`, at a `version`
let finding;
let drawnGroups;

function summarise() {
  const sparesOf = (group) => group.members.filter((member) => roleOf(group, member) === "spare");
  const spares = (list?.groups ?? []).map(sparesOf).filter((some) => some.length);
  const size = spares.flat().reduce((sum, { file_size }) => sum + file_size, 0);
  const counts = `${counted(spares.length, "group")}, with ${counted(spares.flat().length, "spare")}`;
  byId("duplicates-summary").textContent = list?.groups.length
    ? counts + (size ? ` of ${bytes(size)}` : "")
    : "";
  byId("moving").hidden = !spares.length;
  if (!spares.length) return;
  const options = ["--level", asked.level, ...(asked.filter ? ["--where", asked.filter] : [])];
  byId("move-command").textContent = `${command("duplicates", ...options)} --move-to ~/palettedb-spares`;
  byId("move-warning").hidden = spares
    .flat()
    .every(({ relation }) => ["identical", "same"].includes(relation));
  byId("move-pathless").hidden = spares.flat().every(({ path }) => path);
}

function drawGroups() {
  const [mine, all] = [list, list?.groups ?? []];
  const shown = all.slice(0, asked.shown);
  const nodeOf = (group, at) =>
    review(group, at + 1, {
      keep: () => keepList(mine),
      async choose(plan) {
        stop(); // what it is finding would lack this choice
        await choose(mine, group, plan).finally(catchUp);
      },
    });
  if (all !== drawnGroups || shown.length !== groups.children.length) redraw(groups, ...shown.map(nodeOf));
  drawnGroups = all;
  byId("review-keys").hidden = !all.length;
  more.hidden = shown.length === all.length;
  more.textContent = `Show more (${counted(all.length - shown.length, "group")} left)`;
  summarise();
}

function noGroups({ count }) {
  if (!count) return asked.filter ? noneMatch() : emptyCollection();
  const { lacking_detail } = database.info;
  const advice = [
    `Among ${counted(count, "picture")}${asked.filter ? " in the filter" : ""}, less any that you set apart.`,
    asked.level !== "related" && "A wider level may find some.",
    asked.level === "same" &&
      lacking_detail &&
      `${counted(lacking_detail, "record")} must be indexed again first.`,
  ];
  return notice("No duplicates at this level", advice.filter(Boolean).join(" "));
}

const outdated = () =>
  element(
    "div.verdict.hidden",
    { role: "status" },
    element("h2", {}, "The collection has changed since this list was made"),
    element("p"),
    button("Look again", find),
  );

function offer() {
  const advice =
    "Each group comes with a suggested keeper, for you to review. This page moves and deletes nothing.";
  const start = button("Find duplicates", () => step({ level: levelChoice.value }), ".primary");
  return notice("Look for copies within the collection", advice, start);
}

function draw(problem) {
  const rest = () =>
    !list ? offer() : list.version !== version() ? outdated() : !list.groups.length && noGroups(list);
  const content = problem ?? finding?.node ?? rest();
  if (content !== state.firstChild) redraw(state, content);
  state.classList.toggle("beside", Boolean(list?.groups.length && finding));
  drawGroups();
}

function stop() {
  nextFinding();
  finding = undefined;
}

function cancel() {
  stop();
  if (list) draw();
  else amend({ level: undefined });
}

async function groupsOf({ key, level, filter }, signal, report) {
  await recheck();
  const began = version();
  const { count } = await get("count", { where: filter }, signal);
  const found = await job("duplicates", { where: filter, level }, signal, report);
  return { key, count, groups: found, version: began };
}

/** The work goes on while other views are shown. */
function find() {
  const signal = nextFinding();
  const { node, report } = working("Comparing the pictures", cancel, { grouping: "Choosing the keepers" });
  const done = persist(() => groupsOf(asked, signal, report)).then(
    async (found) => {
      await keepList(found);
      if (signal.aborted) return;
      [list, finding] = [found, undefined];
      catchUp();
    },
    (error) => {
      if (signal.aborted) return;
      finding = undefined;
      draw(failed("The search for duplicates failed", error, find));
    },
  );
  finding = { key: asked.key, node, done };
  draw();
}

/** A large collection takes minutes, so its list is only marked as out of date. */
function catchUp() {
  const isCheap = !section.hidden && database.info.count <= status.limits.regrouped;
  const isWanted = list ? list.version !== version() && isCheap : Boolean(asked.level);
  if (isWanted && !finding) find();
  else draw();
}

export async function show(args) {
  const [signal, filter] = [nextShowing(), where()];
  const level = Object.hasOwn(LEVELS, args.level ?? "") ? args.level : undefined;
  const key = JSON.stringify([collection, level, filter]);
  levelChoice.value = level ?? DEFAULT_LEVEL;
  await choosing;
  const kept = key === list?.key ? list : level && (await keptList(key, signal).catch(() => {}));
  if (signal.aborted) return;
  if (key !== finding?.key) stop();
  if (key !== list?.key) list = kept;
  asked = { key, level, filter, shown: parseInt(args.groups) || GROUPS_AT_ONCE };
  catchUp();
  if (!list) await finding?.done;
}

/** Up and down go from file to file, and left and right from group to group. */
function onArrow(event) {
  const [kind, by] =
    { ArrowUp: [".file", -1], ArrowDown: [".file", 1], ArrowLeft: [".group", -1], ArrowRight: [".group", 1] }[
      event.key
    ] ?? [];
  if (!kind || event.altKey || event.metaKey) return;
  event.preventDefault();
  const all = [...groups.querySelectorAll(kind)];
  const next = all[all.indexOf(event.target.closest(kind)) + by];
  (next?.querySelector(".file") ?? next ?? (by > 0 ? more : event.target)).focus();
}

levelChoice.append(...Object.entries(LEVELS).map(([level, words]) => new Option(words, level)));
levelChoice.addEventListener("change", () => step({ level: levelChoice.value, groups: undefined }));
groups.addEventListener("keydown", onArrow);
more.addEventListener("click", async () => {
  const { shown } = asked;
  amend({ groups: shown + GROUPS_AT_ONCE });
  await new Promise(requestAnimationFrame);
  groups.children[shown]?.querySelector(".file").focus({ preventScroll: true });
});
byId("copy-command").addEventListener("click", async () => {
  getSelection().selectAllChildren(byId("move-command"));
  await navigator.clipboard.writeText(byId("move-command").textContent).catch(console.warn);
});
