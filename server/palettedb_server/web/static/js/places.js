// Where the user was at each address: how far down, and on which control.

import { byKey, keyOf } from "./dom.js";
import { recall, remember } from "./memory.js";

const REMEMBERED = 100;

let focus;

export const placeAt = (address) => new Map(recall("places")).get(address);

/** `own` is what a view adds, if a scroll position is not enough. */
export function keepPlace(address, own) {
  const others = (recall("places") ?? []).filter(([other]) => other !== address);
  remember("places", [...others.slice(-REMEMBERED), [address, { scroll: scrollY, focus, own }]]);
}

export function forgetFocus() {
  focus = undefined;
}

export function returnTo(place, section) {
  if (!place.own) scrollTo(0, place.scroll);
  if (place.focus) byKey(place.focus, section)?.focus({ preventScroll: true });
}

addEventListener("focusin", ({ target }) => {
  if (target.closest?.("main")) focus = keyOf(target);
});
