// Names the database, and picks among a server's collections.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { collection, status, token, withArguments } from "./http.js";
import { currentRoute } from "./route.js";

const picker = byId("collection");

function offer(names) {
  const all = [...new Set([...names, collection])].sort();
  if (all.join() !== [...picker.options].map(({ value }) => value).join()) {
    picker.replaceChildren(...all.map((name) => new Option(name, name)));
  }
  picker.value = collection;
}

/** If they cannot be listed, a banner says why. */
const list = () => get("collections").then(({ collections }) => offer(collections), console.warn);

byId("database").title = status.location;
byId("database").textContent = status.location.includes("://")
  ? status.location
  : status.location.split("/").at(-1);

if (collection) {
  picker.hidden = false;
  offer([]);
  list();
  picker.addEventListener("focus", list);
  picker.addEventListener("change", () => {
    const chosen = picker.value;
    picker.value = collection; // for a browser that keeps this page for Back
    location.assign(`${withArguments("/", { token, collection: chosen })}#${currentRoute().view}`);
  });
}
