// Loads thumbnails as they near the screen, and again when the database has changed.

import { send } from "./api.js";
import { version } from "./connection.js";

const AT_ONCE = 4; // of a browser's six connections, so that a search never waits behind them
const REMEMBERED = 1500;
const FAULTS = { not_found: "No longer stored", no_thumbnail: "No thumbnail" };

const known = new Map(); // by id: its `url`, the server's `tag`, and the `version` at which that held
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

export function loadThumbnail(image, id) {
  image.dataset.id = id;
  if (known.has(id)) image.src = known.get(id).url;
  if (!known.has(id) || known.get(id).version !== version()) observer.observe(image);
}

function forget(id) {
  URL.revokeObjectURL(known.get(id)?.url);
  known.delete(id);
}

async function urlOf(id) {
  const asked = version();
  if (known.get(id)?.version === asked) return known.get(id).url;
  const read = async (response) => [response.headers.get("ETag"), await response.blob()];
  const [tag, blob] = await send("thumbnail", { id }, { read });
  if (known.get(id)?.tag !== tag) forget(id);
  const url = known.get(id)?.url ?? URL.createObjectURL(blob);
  known.set(id, { url, tag, version: asked });
  if (known.size > REMEMBERED) forget(known.keys().next().value);
  return url;
}

async function load(image) {
  const frame = image.parentNode.dataset;
  try {
    const url = await urlOf(image.dataset.id);
    if (image.src !== url) image.src = url;
    delete frame.fault;
  } catch (error) {
    forget(image.dataset.id);
    image.removeAttribute("src");
    frame.fault = FAULTS[error.reason] ?? error.message;
  }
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
  for (const image of document.querySelectorAll("img[data-id]")) observer.observe(image);
});
