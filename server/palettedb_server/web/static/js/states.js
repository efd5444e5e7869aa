// What a view shows when it has nothing else: empty, waiting, at work, or failed.

import { command } from "./commands.js";
import { button, element, percent, whole } from "./dom.js";
import { linkTo } from "./route.js";

const NOT_A_PICTURE = ["empty", "not_a_picture", "unsupported_format", "damaged", "too_large", "unreadable"];
const ADVICE = {
  offline: "Start “palettedb ui” again in the terminal, and open the address that it prints.",
  restarted: "“palettedb ui” was started again. Open the address that it printed.",
  unavailable: "Check that “palettedb serve” is running there. “palettedb info” gives the cause.",
  silent: "It may be overloaded, hung or cut off.",
  deadline_exceeded: "The server took too long over it.",
  gone: "Drop, paste or choose it again.",
  overloaded: "The server is busy. Try again in a moment.",
  busy: "Try again when the other work has finished.",
  not_found: "It may have been deleted. Choose another.",
  missing_feature: "This collection cannot be searched in this way.",
  no_thumbnail: "Only a record with a thumbnail can be searched by a part.",
  permission_denied: "Start “palettedb ui” with a read-write token in PALETTEDB_TOKEN.",
  unauthenticated: "Start “palettedb ui” with the server's token in PALETTEDB_TOKEN.",
  invalid_argument: "Change the settings, then try again.",
  limit_exceeded: "Change the settings, then try again.",
  ...Object.fromEntries(NOT_A_PICTURE.map((reason) => [reason, "Drop, paste or choose another file."])),
};

export const notice = (title, advice, ...actions) =>
  element("div.state", {}, element("h2", {}, title), element("p", {}, advice), actions);

export const emptyCollection = () =>
  notice(
    "No pictures yet",
    "Index a folder in a terminal, and they will appear here.",
    element("code", {}, `${command("index")} ~/Pictures`),
  );

export const adviceFor = ({ reason }) =>
  ADVICE[reason] ?? "The terminal that runs “palettedb ui” may say more.";

export const notStored = (error) => `Not stored: ${error.message.replace(/\.$/, "")}. ${adviceFor(error)}`;

export function failed(title, error, retry) {
  const action = [...NOT_A_PICTURE, "gone"].includes(error.reason)
    ? element("button.primary", { "data-pick": "" }, "Choose a file")
    : error.reason === "not_found"
      ? element("a.button", { href: linkTo("browse") }, "Browse the collection")
      : button("Try again", retry);
  return element(
    "div.state",
    { role: "alert" },
    element("h2", {}, title),
    element("p.problem", {}, error.message),
    element("p", {}, adviceFor(error)),
    action,
  );
}

export const waiting = (title) =>
  element("div.state", { role: "status" }, element("span.spinner"), element("h2", {}, title));

/** A bar and a Cancel button. `report` takes a job's or a file's progress, and `titles` word its stages. */
export function working(title, cancel, titles = {}) {
  const heading = element("h2", { role: "status" }, title);
  const bar = element("progress", { "aria-label": "Progress" });
  const note = element("p", {}, "Starting");
  return {
    node: element("div.state", {}, heading, bar, note, button("Cancel", cancel)),
    report({ name, stage, done, total }) {
      const wording = titles[stage] ?? title;
      if (heading.textContent !== wording) heading.textContent = wording;
      Object.assign(bar, { max: total || 1, value: done });
      note.textContent = name === undefined ? `${whole(done)} of ${whole(total)}` : percent(bar.position);
    },
  };
}
