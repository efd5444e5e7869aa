// The address holds all that was asked for. A control changes the address, and a view only draws it.
//
// The window gets an "arrived" event whose detail is "anew", "again" (as by Back) or "in place".

import { withArguments } from "./http.js";

const DOUBLE_CLICK_MS = 1200;
const DOUBLE_CLICK_PIXELS = 5;

let followed; // where and when a click last followed a link, or pressed a button that is `data-once`

export function currentRoute() {
  const [view, ...rest] = location.hash.slice(1).split("?");
  return { view: view || "browse", args: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

/** The filters come along, unless `args` has its own. */
export function linkTo(view, args = {}) {
  const all = Object.entries({ filters: currentRoute().args.filters, ...args });
  return withArguments(`#${view}`, Object.fromEntries(all.sort(([a], [b]) => (a < b ? -1 : 1))));
}

const announce = (how) => dispatchEvent(new CustomEvent("arrived", { detail: how }));

function move(hash, how, isStep = true) {
  history[isStep && hash !== location.hash ? "pushState" : "replaceState"](null, "", hash);
  announce(how);
}

function changed(changes) {
  const { view, args } = currentRoute();
  return linkTo(view, { ...args, ...changes });
}

export const go = (view, args) => move(linkTo(view, args), "anew");

/** Changes some arguments of the present view, as a step that Back undoes. */
export const step = (changes) => move(changed(changes), "in place");

/** The same, without a step. */
export const amend = (changes) => move(changed(changes), "in place", false);

/** The second click would land on whatever the first one brought under the pointer. */
function isSecondClick({ detail, clientX, clientY }) {
  if (!detail || !followed) return false;
  const isStill = Math.hypot(clientX - followed.clientX, clientY - followed.clientY) <= DOUBLE_CLICK_PIXELS;
  return isStill && (detail > 1 || Date.now() - followed.time < DOUBLE_CLICK_MS);
}

function onClick(event) {
  const link = event.target.closest("a[href^='#']");
  const click = event.detail && { clientX: event.clientX, clientY: event.clientY, time: Date.now() };
  if (isSecondClick(event)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    followed = click;
    move(link.hash, link.closest("nav") ? "again" : "anew");
  } else if (event.target.closest("[data-once]")) {
    followed = click;
  }
}

history.scrollRestoration = "manual";
addEventListener("click", onClick, { capture: true });
addEventListener("popstate", () => {
  followed = undefined;
  announce("again");
});
