// Loads thumbnails as they near the screen, and again when the database has changed.

import { get, send } from "./api.js";
import { database, version } from "./connection.js";
import { element } from "./dom.js";
import { standIn } from "./facts.js";
import { failure } from "./http.js";

const AT_ONCE = 4; // of a browser's six connections, so that a search never waits behind them
const REMEMBERED = 1500;

const known = new Map(); // by request: its `url`, the server's `tag`, and the `version` at which that held
const waiting = new Set();
let loading = 0;
let shownVersion;

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) waiting[isIntersecting ? "add" : "delete"](target);
    loadNext();
  },
  { rootMargin: "400px" },
);

/** `args` are those of the request. */
export function loadThumbnail(image, args) {
  const key = (image.dataset.asked = JSON.stringify(args));
  if (known.has(key)) image.src = known.get(key).url;
  if (!known.has(key) || known.get(key).version !== version()) observer.observe(image);
}

function forget(key) {
  URL.revokeObjectURL(known.get(key)?.url);
  known.delete(key);
}

async function urlOf(key) {
  const asked = version();
  if (known.get(key)?.version === asked) return known.get(key).url;
  if (!database.info.thumbnails) throw failure("no_thumbnail");
  const read = async (response) => [response.headers.get("ETag"), await response.blob()];
  const [tag, blob] = await send("thumbnail", JSON.parse(key), { read });
  if (known.get(key)?.tag !== tag) forget(key);
  const url = known.get(key)?.url ?? URL.createObjectURL(blob);
  known.set(key, { url, tag, version: asked });
  if (known.size > REMEMBERED) forget(known.keys().next().value);
  return url;
}

/** Gives what is to be shown in its place, if it has no thumbnail. */
async function fill(image) {
  const key = image.dataset.asked;
  try {
    const url = await urlOf(key);
    if (image.src !== url) image.src = url;
    return undefined;
  } catch (error) {
    forget(key);
    image.removeAttribute("src");
    if (error.reason !== "no_thumbnail") throw error;
    return standIn(await get("record", { id: JSON.parse(key).id }));
  }
}

async function load(image) {
  const faultOf = ({ reason, message }) =>
    element("p.stand-in.problem", {}, reason === "not_found" ? "No longer stored" : message);
  const instead = await fill(image).catch(faultOf);
  image.parentNode?.querySelector(".stand-in")?.remove();
  if (instead) image.after(instead);
}

function loadNext() {
  for (const image of waiting) {
    if (loading === AT_ONCE) return;
    waiting.delete(image);
    observer.unobserve(image);
    if (!image.isConnected) continue;
    loading++;
    load(image).then(() => {
      loading--;
      loadNext();
    });
  }
}

addEventListener("heard", () => {
  if (shownVersion === version()) return;
  shownVersion = version();
  for (const image of document.querySelectorAll("img[data-asked]")) observer.observe(image);
});
