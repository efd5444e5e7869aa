// Finds the groups of copies at the level that the address names, for review. It moves no file.
//
// A list is drawn as the server gave it. After a choice, the server is asked again.

import { countOf, job, shelve, superseding, unshelve } from "./api.js";
import { CHOICES } from "./choices.js";
import { command } from "./commands.js";
import { database, persist, reachable, recheck, version } from "./connection.js";
import { button, byId, bytes, counted, element, redraw } from "./dom.js";
import { noneMatch, where } from "./filters.js";
import { attempt, collection, status } from "./http.js";
import { deliver, enqueue, outbox, resumed } from "./outbox.js";
import { FIRST_FILES, review } from "./review.js";
import { amend, currentRoute, step } from "./route.js";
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
let asked = {}; // the `level` and the `filter`, a `key` for both, how many groups are `shown`, and the `open` ones
let list; // the server's answer about `count` pictures for a `key`, at a `version`
let overtaken; // the name of a list whose files have since moved
let finding;
let choosing = resumed; // the last of the choices under way
let drawn = new Map(); // the groups' nodes, by all that they show

const isCheap = () => database.info.count <= status.limits.regrouped;
const isCurrent = () => list.version === version() && list.name !== overtaken;
const listed = () => (list && (list.name !== overtaken || finding) ? list.groups : []);

/** The panel keeps its size through a review, so that the groups below it stay in place. */
function summarise() {
  const rows = listed().flatMap((group) => group.rows);
  const spares = rows.filter(({ role }) => role === "spare");
  const withSpares = listed().filter((group) => group.rows.some(({ role }) => role === "spare"));
  const size = spares.reduce((sum, { file }) => sum + file.file_size, 0);
  const counts = `${counted(withSpares.length, "group")}, with ${counted(spares.length, "spare")}`;
  const leftOut = list?.left_out && `${counted(list.left_out, "file")} gone or changed since indexing`;
  byId("duplicates-summary").textContent = [
    rows.length && counts + (size ? ` of ${bytes(size)}` : ""),
    leftOut,
  ]
    .filter(Boolean)
    .join(" · ");
  byId("review-keys").hidden = byId("move-panel").hidden = !rows.length;
  byId("moving").classList.toggle("unseen", !spares.length);
  byId("move-nothing").hidden = Boolean(spares.length);
  if (!rows.length) return;
  const options = ["--level", asked.level, ...(asked.filter ? ["--where", asked.filter] : [])];
  byId("move-command").textContent =
    `${command("duplicates", ...options, "--reviewed", list.file)} --move-to ~/palettedb-spares`;
  byId("move-warning").hidden = rows.every(({ file }) => ["identical", "same"].includes(file.relation));
  byId("move-pathless").hidden = rows.every(({ file }) => file.path);
  byId("move-elsewhere").hidden = !list.is_elsewhere;
}

async function openGroup(number) {
  amend({ open: [...asked.open, number].join() });
  await new Promise(requestAnimationFrame);
  groups.children[number - 1]?.querySelectorAll(".file")[FIRST_FILES]?.focus({ preventScroll: true });
}

function drawGroups() {
  const [all, before] = [listed(), drawn];
  const heldUp = database.trouble ? outbox.waiting.map(({ id }) => id) : [];
  const entryOf = (group, at) => {
    const [number, isOpen] = [at + 1, asked.open.includes(at + 1)];
    const waiting = heldUp.filter((id) => group.rows.some(({ file }) => file.id === id));
    const [key, open] = [JSON.stringify([group, number, isOpen, waiting]), () => openGroup(number)];
    return [key, before.get(key) ?? review(group, number, { isOpen, waiting, choose, open })];
  };
  drawn = new Map(all.slice(0, asked.shown).map(entryOf));
  const nodes = [...drawn.values()];
  if (nodes.length !== groups.children.length || nodes.some((node, at) => node !== groups.children[at]))
    redraw(groups, ...nodes);
  more.hidden = nodes.length === all.length;
  more.textContent = `Show more (${counted(all.length - nodes.length, "group")} left)`;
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
    button("Look again", () => find()),
  );

function offer() {
  const advice =
    "Each group comes with a suggested keeper, for you to review. This page moves and deletes nothing.";
  const start = button("Find duplicates", () => step({ level: levelChoice.value }), ".primary");
  return notice("Look for copies within the collection", advice, start);
}

function draw(problem) {
  const rest = () => (!list ? offer() : !isCurrent() ? outdated() : !list.groups.length && noGroups(list));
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

/** With `around`, only that id's group is made anew, and the rest is as current as it was. */
async function listFor({ key, level, filter }, before, around, signal, report) {
  await recheck();
  const began = around && !around.wasCurrent ? before.version : version();
  const count = await countOf(filter, signal);
  const args = { where: filter, level, previous: before?.name, around: around?.id };
  return { ...(await job("review", args, signal, report)), key, count, version: began };
}

/** The work goes on while other views are shown. A list too large to shelve is found again after a reload. */
function find(around) {
  const [signal, question, before] = [nextFinding(), asked, list];
  const titles = { grouping: "Choosing the keepers", checking: "Checking the files" };
  const { node, report } = working("Comparing the pictures", cancel, titles);
  const done = persist(() => listFor(question, before, around, signal, report)).then(
    async (found) => {
      await shelve(found.key, JSON.stringify(found)).catch(console.warn);
      if (signal.aborted) return;
      [list, finding] = [found, undefined];
      catchUp();
    },
    (error) => {
      if (signal.aborted) return;
      finding = undefined;
      draw(failed("The search for duplicates failed", error, () => find()));
    },
  );
  finding = { key: asked.key, node, done };
  draw();
  return done;
}

/** A large collection takes minutes, so its list is only marked as out of date. */
function catchUp() {
  const isWanted = list ? !isCurrent() && !section.hidden && isCheap() : Boolean(asked.level);
  if (isWanted && !finding) find();
  else draw();
}

async function store(choice) {
  await reachable();
  const wasCurrent = list && isCurrent();
  await deliver(choice);
  if (list) await find(isCheap() ? undefined : { id: choice.id, wasCurrent });
}

/** Each is made on the list that is shown, and they are stored in turn. */
function choose(name, group, row) {
  const choice = enqueue(row.file.id, CHOICES[name].calls(group, row));
  const stored = choosing.then(() => store(choice));
  const mine = (choosing = stored.catch(() => {})); // its caller hears of it
  groups.ariaBusy = "true";
  mine.then(() => mine === choosing && (groups.ariaBusy = null));
  return stored;
}

/** To move files writes nothing to the database, so the page's server is asked about them. */
async function checkFiles({ name }) {
  const answer = await attempt("/reviewed", { name }).catch(() => {});
  if (answer?.is_current === false && name === list?.name) overtaken = name;
}

export async function show(args) {
  const [signal, filter] = [nextShowing(), where()];
  const level = Object.hasOwn(LEVELS, args.level ?? "") ? args.level : undefined;
  const key = JSON.stringify([collection, level, filter]);
  levelChoice.value = level ?? DEFAULT_LEVEL;
  await choosing;
  const kept = key === list?.key ? list : level && (await unshelve(key, { signal }).catch(() => {}));
  if (signal.aborted) return;
  if (key !== finding?.key) stop();
  const open = (args.open ?? "").split(",").filter(Boolean).map(Number);
  asked = { key, level, filter, shown: parseInt(args.groups) || GROUPS_AT_ONCE, open };
  if (key !== list?.key && (list = kept)) await checkFiles(list);
  if (signal.aborted) return;
  catchUp();
  if (!list) await finding?.done;
}

async function watchFiles() {
  if (section.hidden || !list || finding || groups.ariaBusy || list.name === overtaken) return;
  await checkFiles(list);
  if (list && list.name === overtaken) catchUp();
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
levelChoice.addEventListener("change", () =>
  step({ level: levelChoice.value, groups: undefined, open: undefined }),
);
levelChoice.value = currentRoute().args.level ?? DEFAULT_LEVEL; // `show` waits out an outage
addEventListener("heard", watchFiles);
for (const news of ["heard", "outbox"])
  addEventListener(news, () => outbox.waiting.length && list && drawGroups());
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
