// What a view shows when it has nothing else: empty, waiting, at work, or failed.

import { status } from "./api.js";
import { button, element, whole } from "./dom.js";

const SLOW_MS = 4000;
const NOT_A_PICTURE = ["empty", "not_a_picture", "unsupported_format", "damaged", "too_large", "unreadable"];
const ADVICE = {
  offline: "Start “palettedb ui” again in the terminal, then try again.",
  unavailable: "Check that “palettedb serve” is running at that address, then try again.",
  deadline_exceeded:
    "The server may be busy, or still compiling after its first start. Try again in a minute.",
  overloaded: "The server is busy. Try again in a moment.",
  busy: "Try again when the other work has finished.",
  not_found: "It may have been deleted. Choose another picture.",
  permission_denied: "Start “palettedb ui” with a read-write token in PALETTEDB_TOKEN.",
  unauthenticated: "Start “palettedb ui” with the server's token in PALETTEDB_TOKEN.",
  invalid_argument: "Change the settings, then try again.",
  limit_exceeded: "Change the settings, then try again.",
  ...Object.fromEntries(NOT_A_PICTURE.map((reason) => [reason, "Drop, paste or choose another picture."])),
};

export const notice = (title, advice, ...actions) =>
  element("div.state", {}, element("h2", {}, title), element("p", {}, advice), actions);

export function emptyCollection() {
  const quoted = /^[\w./:-]+$/.test(status.name) ? status.name : `'${status.name.replaceAll("'", "'\\''")}'`;
  return notice(
    "No pictures yet",
    "Index a folder in a terminal, then reload this page.",
    element("code", {}, `palettedb index ${quoted} ~/Pictures`),
    button("Reload", () => location.reload()),
  );
}

export function failed(title, error, retry) {
  const action = NOT_A_PICTURE.includes(error.reason)
    ? element("button.primary", { "data-pick": "" }, "Choose a picture")
    : error.reason === "not_found"
      ? element("a.button", { href: "#browse" }, "Browse the collection")
      : button("Try again", retry);
  return element(
    "div.state",
    { role: "alert" },
    element("h2", {}, title),
    element("p.problem", {}, error.message),
    element("p", {}, ADVICE[error.reason] ?? "The terminal that runs “palettedb ui” may say more."),
    action,
  );
}

export function waiting(title) {
  const note = element("p");
  setTimeout(() => {
    note.textContent =
      "Still working. The first search on a machine compiles code, which takes a minute or two.";
  }, SLOW_MS);
  return element("div.state", { role: "status" }, element("span.spinner"), element("h2", {}, title), note);
}

/** A bar and a Cancel button. `report` takes a job's progress, whose stage `titles` may reword. */
export function working(title, cancel, titles = {}) {
  const heading = element("h2", { role: "status" }, title);
  const bar = element("progress", { "aria-label": "Progress" });
  const note = element(
    "p",
    {},
    "Starting. The first run on a machine also compiles code for a minute or two.",
  );
  return {
    node: element("div.state", {}, heading, bar, note, button("Cancel", cancel)),
    report({ stage, done, total }) {
      const wording = titles[stage] ?? title;
      if (heading.textContent !== wording) heading.textContent = wording;
      Object.assign(bar, { max: total || 1, value: done });
      note.textContent = `${whole(done)} of ${whole(total)}`;
    },
  };
}
