// A list of duplicates and the user's choices in it, which go to the database before the list shows them.
//
// A group keeps the order in which it was found. A choice adds the id that is `chosen`, or ids that are `apart`.

import { post, shelve, unshelve } from "./api.js";
import { database, recheck, version } from "./connection.js";

export const keeperOf = (group) => group.chosen ?? group.ids[0];

export const wasChosenEarlier = ({ members }) => members.some(({ reason }) => reason === "chosen");

const together = ({ ids, apart = [] }) => ids.filter((id) => !apart.includes(id));

/** "keeper", "spare", "apart", or "protected" for a file that a link points to. */
export function roleOf(group, { id, is_protected }) {
  if (group.apart && (group.apart.includes(id) || together(group).length < 2)) return "apart";
  return id === keeperOf(group) ? "keeper" : is_protected ? "protected" : "spare";
}

/** Each gives the `calls` to make, and what the group then `becomes`. */
export const CHOICES = {
  keep: (group, id) => ({ calls: [{ keep: id }], becomes: { chosen: id } }),
  // One call for them all would part the others from one another too.
  part: (group, id) => ({
    calls: together(group).flatMap((other) => (other === id ? [] : [{ apart: [id, other] }])),
    becomes: { apart: [...(group.apart ?? []), id] },
  }),
  partAll: ({ ids }) => ({ calls: [{ apart: ids }], becomes: { apart: ids } }),
  forget: (group) => ({
    calls: [{ forget: group.ids }],
    becomes: { chosen: undefined, apart: undefined },
    needsRegrouping: wasChosenEarlier(group),
  }),
};

/** The last of the choices under way. */
export let choosing = Promise.resolve();

/** A list too large to shelve is found again after a reload. */
export const keepList = (list) => shelve(list.key, JSON.stringify(list)).catch(console.warn);

export const keptList = (key, signal) => unshelve(key, { signal });

/** A list that was up to date stays so, unless more was written than these calls can account for. */
async function store(list, group, { calls, becomes, needsRegrouping }) {
  await recheck();
  const [before, wasCurrent] = [database.info, list.version === version()];
  for (const call of calls) await post("choose", call);
  Object.assign(group, becomes);
  await recheck();
  const isOwn =
    database.info.revision - before.revision <= calls.length && database.info.count === before.count;
  list.version = wasCurrent && isOwn && !needsRegrouping ? version() : undefined;
  await keepList(list);
}

/** One after another, so that each is planned on what the last one left. `plan` may give nothing. */
export function choose(list, group, plan) {
  const stored = choosing.then(plan).then((choice) => choice && store(list, group, choice));
  choosing = stored.catch(() => {}); // its caller hears of it
  return stored;
}
