// Names the database, and picks among a server's collections.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { collection, status, token, withArguments } from "./http.js";
import { currentRoute } from "./route.js";

const PICKED = "picked"; // tells the next load to give the picker its focus back

const [picker, opener] = [byId("collection"), byId("collection-open")];

function revert() {
  picker.value = collection;
  opener.hidden = true;
}

function offer(names) {
  const chosen = picker.value;
  const all = [...new Set([...names, collection])].sort();
  if (all.join() !== [...picker.options].map(({ value }) => value).join()) {
    picker.replaceChildren(...all.map((name) => new Option(name, name)));
  }
  if (all.includes(chosen)) picker.value = chosen;
  else revert();
}

/** If they cannot be listed, a banner says why. */
const list = () => get("collections").then(({ collections }) => offer(collections), console.warn);

byId("database").title = status.location;
byId("database").textContent = status.location.includes("://")
  ? status.location
  : status.location.split("/").at(-1);

function open(name) {
  revert(); // for a browser that keeps this page for Back
  sessionStorage.setItem(PICKED, "yes");
  location.assign(`${withArguments("/", { token, collection: name })}#${currentRoute().view}`);
}

/** A key changes a closed menu at once, so its choice waits for Enter or for the button. */
function listen() {
  let isByKey = false;
  picker.addEventListener("focus", list);
  picker.addEventListener("pointerdown", () => (isByKey = false));
  picker.addEventListener("keydown", (event) => {
    isByKey = event.key !== "Enter";
    if (event.key === "Escape") revert();
    if (isByKey || opener.hidden) return;
    event.preventDefault();
    open(picker.value);
  });
  picker.addEventListener("change", () => {
    opener.hidden = !isByKey || picker.value === collection;
    if (!isByKey) open(picker.value);
  });
  opener.addEventListener("click", () => open(picker.value));
  opener.addEventListener("mousedown", (event) => event.preventDefault()); // Safari gives it no focus
  picker.parentNode.addEventListener("focusout", ({ relatedTarget }) => {
    if (![picker, opener].includes(relatedTarget)) revert();
  });
}

if (collection) {
  picker.hidden = false;
  offer([]);
  list();
  listen();
  if (sessionStorage.getItem(PICKED)) picker.focus();
  sessionStorage.removeItem(PICKED);
}
