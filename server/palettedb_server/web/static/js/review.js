// One group of duplicates: the evidence beside each file, and the buttons and keys that overrule it.

import { post } from "./api.js";
import { CHOICES } from "./choices.js";
import { openDetail, storedSide } from "./detail.js";
import { button, byKey, counted, element, redraw } from "./dom.js";
import { compared } from "./explain.js";
import { sizeOf } from "./facts.js";
import { status } from "./http.js";
import { framed } from "./pictures.js";
import { badge } from "./relations.js";
import { notStored } from "./states.js";

export const FIRST_FILES = 12;
const RIVAL_HITS = 20;
const ROLES = { keeper: "Keep", spare: "Spare", apart: "Not a duplicate", stays: "Stays" };
const KEYS = { k: "keep", x: "part", n: "partAll", u: "forget" };

function evidence({ rows }, { role, file }) {
  if (role === "apart") return "You set it apart, so it stays where it is.";
  if (role === "stays") return `It is no spare: ${file.stays_because}.`;
  if (role === "spare" && file.reason === "chosen") return "You chose another.";
  if (role === "spare") return `The keeper ${status.reasons[file.reason] ?? file.reason}.`;
  if (file.is_chosen) return "You chose it.";
  const reason = Object.keys(status.reasons).find((name) => rows.some((row) => row.file.reason === name));
  return reason ? `Suggested, since it ${status.reasons[reason]}.` : "";
}

async function comparison({ keeper, rows }, file, signal) {
  const [{ hits }, ...sides] = await Promise.all([
    post("query", { like: keeper, k: Math.min(rows.length + RIVAL_HITS, status.limits.k) }, signal),
    storedSide("Keeper", keeper, signal),
    storedSide("Other file", file.id, signal),
  ]);
  const hit = { ...hits.find(({ id }) => id === file.id), relation: file.relation };
  return compared(...sides, hit, ["keeper", "other"], signal);
}

/**
 * `choose(choice, group, row)` stores a choice, and `open()` asks for a long group to be shown whole.
 * `waiting` has the ids of the files whose choices an outage holds up.
 */
export function review(group, number, { isOpen, waiting, choose, open }) {
  const node = element("li.panel.group", { tabindex: -1 });
  const { keeper, rows } = group;
  const others = rows.map(({ file }) => file).filter(({ id }) => id !== keeper);
  const compare = (file) =>
    others.length &&
    openDetail(others.length, Math.max(0, others.indexOf(file)), (at, signal) =>
      comparison(group, others[at], signal),
    );

  async function act(choice, row) {
    byKey(`file ${row.file.id}`, node).focus({ preventScroll: true });
    try {
      if (CHOICES[choice].isOffered(group, row)) await choose(choice, group, row);
    } catch (error) {
      draw(element("p.problem", { role: "alert" }, notStored(error)));
    }
  }

  /** One that is not offered keeps its place, or the second of a double click would land on its neighbour. */
  const offer = (choice, row, label, about) =>
    button(label, () => act(choice, row), CHOICES[choice].isOffered(group, row) ? "" : ".unseen", {
      "aria-label": `${label}: ${about}`,
      "data-once": "",
    });

  function onKey(event, row) {
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if (key in KEYS) act(KEYS[key], row);
    else if (key === "enter" && event.target === event.currentTarget) compare(row.file);
    else return;
    event.preventDefault();
  }

  function nodeOf(row) {
    const { file, role, companions } = row;
    const { id, path, relation } = file;
    const names = companions.map((each) => each.split("/").at(-1));
    return element(
      `li.file.${role}`,
      {
        tabindex: 0,
        "aria-label": `${ROLES[role]}: ${id}`,
        "data-key": `file ${id}`,
        onkeydown: (event) => onKey(event, row),
      },
      element("div.stage", { onclick: () => compare(file) }, framed({ id })),
      element(
        "div.about",
        {},
        element(
          "p.row.wrapping",
          {},
          element(`span.role.${role}`, {}, ROLES[role]),
          id !== keeper && badge(relation),
        ),
        element("p.path", {}, path || id),
        path && !path.endsWith(`/${id}`) && path !== id && element("p.path.muted", {}, `Id: ${id}`),
        element("p.muted", {}, sizeOf(file)),
        names.length && element("p.companions", {}, `Goes with ${names.join(", ")}`),
        waiting.includes(id)
          ? element("p.why.waiting", {}, "Your choice is waiting to be stored.")
          : element("p.why", {}, evidence(group, row)),
        element(
          "div.row.wrapping.actions",
          {},
          others.length && button("Compare", () => compare(file), "", { "aria-label": `Compare: ${id}` }),
          offer("keep", row, role === "keeper" && !file.is_chosen ? "Confirm" : "Keep this one", id),
          others.length > 1 && offer("part", row, "Not a duplicate", id),
        ),
      ),
    );
  }

  function draw(problem) {
    const shown = isOpen ? rows : rows.slice(0, FIRST_FILES);
    redraw(
      node,
      element(
        "div.row.wrapping.actions",
        {},
        element("h2.hint", {}, `Group ${number} · ${counted(rows.length, "file")}`),
        offer("forget", rows[0], "Forget choices", `group ${number}`),
        offer("partAll", rows[0], "Not duplicates", `group ${number}`),
      ),
      problem,
      element("ul", {}, shown.map(nodeOf)),
      shown.length < rows.length && button(`Show all ${rows.length}`, open),
    );
  }

  draw();
  return node;
}
