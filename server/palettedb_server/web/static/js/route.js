// The address holds the view and its search, so that Back, reloading and links work.

import { withArguments } from "./api.js";

export const linkTo = (view, args = {}) => withArguments(`#${view}`, args);

export function currentRoute() {
  const [view, ...rest] = location.hash.slice(1).split("?");
  return { view, args: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

export function go(view, args) {
  location.hash = linkTo(view, args);
}

/** Goes there without adding a step to the history. */
export function amend(view, args) {
  location.replace(linkTo(view, args));
}
