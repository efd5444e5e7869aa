// One group of duplicates: the evidence beside each file, and the buttons and keys that overrule it.

import { post } from "./api.js";
import { CHOICES, keeperOf, roleOf, wasChosenEarlier } from "./choices.js";
import { openDetail, storedSide } from "./detail.js";
import { button, counted, element, redraw } from "./dom.js";
import { aligned, traitsOf } from "./explain.js";
import { status } from "./http.js";
import { framed, sizeOf } from "./pictures.js";
import { badge, RELATIONS } from "./relations.js";
import { adviceFor } from "./states.js";

const FIRST_FILES = 12;
const RIVAL_HITS = 20;
const ROLES = {
  keeper: "Keep",
  spare: "Spare",
  apart: "Not a duplicate",
  protected: "Stays, as a link's target",
};
const KEYS = { k: "keep", x: "part", n: "partAll", u: "forget" };

const isChosen = (group, id) =>
  group.chosen ? id === group.chosen : id === group.ids[0] && wasChosenEarlier(group);

const nameOfFirst = (group) => (keeperOf(group) === group.ids[0] ? "keeper" : "first file");

/** Whether a choice would change anything. */
function isOffered(choice, group, member) {
  const role = roleOf(group, member);
  return {
    keep: role !== "apart" && !isChosen(group, member.id),
    part: role !== "apart" && role !== "keeper",
    partAll: group.members.some((each) => roleOf(group, each) !== "apart"),
    forget: Boolean(group.chosen || group.apart || wasChosenEarlier(group)),
  }[choice];
}

/** Relations and reasons were found against the first file, whichever is kept. */
function evidence(group, member) {
  const { members, ids } = group;
  const role = roleOf(group, member);
  if (role === "apart") return "It stays where it is.";
  if (isChosen(group, member.id)) return "You chose it.";
  if (keeperOf(group) !== ids[0])
    return member.id === ids[0] ? "It was the keeper before you chose another." : "";
  const wordsOf = ({ reason }) => status.reasons[reason] ?? reason;
  if (role !== "keeper") return member.reason === "chosen" ? "" : `The keeper ${wordsOf(member)}.`;
  const reason = Object.keys(status.reasons).find((name) => members.some((each) => each.reason === name));
  return `Suggested, since it ${wordsOf({ reason })}.`;
}

async function comparison(group, member) {
  const [like, first] = [group.ids[0], nameOfFirst(group)];
  const [{ hits }, ...sides] = await Promise.all([
    post("query", { like, k: Math.min(group.ids.length + RIVAL_HITS, status.limits.k) }),
    storedSide(first === "keeper" ? "Keeper" : "First file", like),
    storedSide("Other file", member.id),
  ]);
  const { match } = hits.find(({ id }) => id === member.id) ?? {};
  const { title, meaning } = RELATIONS[member.relation];
  return {
    title,
    reason: meaning,
    traits: traitsOf(match, first, "other file"),
    ...aligned(...sides, match),
  };
}

/** `choose(plan)` stores a choice, and `keep()` keeps the list for a reload. */
export function review(group, number, { choose, keep }) {
  const node = element("li.panel.group", { tabindex: -1 });
  const others = group.members.slice(1);
  const compare = (member) =>
    openDetail(others.length, Math.max(0, others.indexOf(member)), (at) => comparison(group, others[at]));

  async function act(choice, member) {
    node.querySelector(`[data-key="${CSS.escape(`file ${member.id}`)}"]`).focus({ preventScroll: true });
    try {
      await choose(() => isOffered(choice, group, member) && CHOICES[choice](group, member.id));
      draw();
    } catch (error) {
      draw(element("p.problem", { role: "alert" }, `Not stored: ${error.message}. ${adviceFor(error)}`));
    }
  }

  const offer = (choice, member, label, about) =>
    isOffered(choice, group, member) &&
    button(label, () => act(choice, member), "", { "aria-label": `${label}: ${about}` });

  function onKey(event, member) {
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if (key in KEYS) act(KEYS[key], member);
    else if (key === "enter" && event.target === event.currentTarget) compare(member);
    else return;
    event.preventDefault();
  }

  function row(member, at) {
    const { id, path, relation } = member;
    const role = roleOf(group, member);
    const label = `${ROLES[role]}: ${id}`;
    return element(
      `li.file.${role}`,
      {
        tabindex: 0,
        "aria-label": label,
        "data-key": `file ${id}`,
        onkeydown: (event) => onKey(event, member),
      },
      element("div.stage", { onclick: () => compare(member) }, framed({ id })),
      element(
        "div.about",
        {},
        element(
          "p.row.wrapping",
          {},
          element(`span.role.${role}`, {}, ROLES[role]),
          at > 0 && badge(relation),
          at > 0 && nameOfFirst(group) !== "keeper" && element("span.muted", {}, "against the first file"),
        ),
        element("p.path", {}, path || id),
        path && !path.endsWith(`/${id}`) && path !== id && element("p.path.muted", {}, `Id: ${id}`),
        element("p.muted", {}, sizeOf(member)),
        element("p.why", {}, evidence(group, member)),
        element(
          "div.row.wrapping.actions",
          {},
          offer("keep", member, role === "keeper" ? "Confirm" : "Keep this one", id),
          others.length > 1 && offer("part", member, "Not a duplicate", id),
          at > 0 && button("Compare", () => compare(member), "", { "aria-label": `Compare: ${id}` }),
        ),
      ),
    );
  }

  function showAll() {
    group.isOpen = true;
    keep();
    draw();
    node.querySelectorAll(".file")[FIRST_FILES].focus({ preventScroll: true });
  }

  function draw(problem) {
    const { members } = group;
    const shown = group.isOpen ? members : members.slice(0, FIRST_FILES);
    redraw(
      node,
      element(
        "div.row.wrapping.actions",
        {},
        element("h2.hint", {}, `Group ${number} · ${counted(members.length, "file")}`),
        offer("forget", members[0], "Forget choices", `group ${number}`),
        offer("partAll", members[0], "Not duplicates", `group ${number}`),
      ),
      problem,
      element("ul", {}, shown.map(row)),
      shown.length < members.length && button(`Show all ${members.length}`, showAll),
    );
  }

  draw();
  return node;
}
