// A file that is dropped, pasted or picked anywhere on the page starts a search.

import { asBlob, send, shelve, unshelve } from "./api.js";
import { byId } from "./dom.js";
import { failure, status } from "./http.js";
import { go } from "./route.js";

let latest = {}; // the `key` of the one in use, and its `bytes` to come or all that was `loaded`
const large = new Map(); // by key, the files that are too large to shelve, and so stay on disk

const contentOf = (blob, name) =>
  blob.arrayBuffer().catch(() => {
    throw failure("unreadable", `${name} cannot be read; it may be a folder`);
  });

/** Shelved first, so that the address leads to it after a reload too. */
async function kept(key, file) {
  if (file.size > status.limits.file_bytes) return large.set(key, file).get(key);
  const bytes = new Blob([await contentOf(file, file.name)]);
  await shelve(key, bytes);
  return bytes;
}

/** The file's `bytes`, and a `preview` from the server, since a browser cannot show HEIC or TIFF. */
export async function loadUpload(key, name, signal) {
  if (latest.key === key && latest.loaded) return latest.loaded;
  const inHand = latest.key === key ? latest.bytes : large.get(key);
  const bytes = await (inHand ?? unshelve(key, { read: asBlob, signal }));
  if (!bytes) throw failure("gone", `${name} is no longer kept by this page`);
  const body = await contentOf(bytes.slice(0, status.limits.head_bytes), name);
  const { is_video } = await send("/kind", { name, size: bytes.size }, { method: "POST", body, signal });
  const preview = await send("preview", { name }, { method: "POST", body: bytes, read: asBlob, signal });
  const { width, height } = await createImageBitmap(preview);
  signal.throwIfAborted();
  use({
    key,
    loaded: { bytes, isVideo: is_video, preview, width, height, src: URL.createObjectURL(preview) },
  });
  return latest.loaded;
}

function use(upload) {
  URL.revokeObjectURL(latest.loaded?.src);
  latest = upload;
}

function searchFor([file, ...others]) {
  if (!file) return;
  const key = crypto.randomUUID().slice(0, 8);
  use({ key, bytes: kept(key, file) });
  go("search", { upload: key, name: file.name, others: others.length || undefined });
}

const picker = byId("file");
const cover = byId("drop-cover");
const hasFiles = (event) => event.dataTransfer.types.includes("Files");

addEventListener("click", (event) => event.target.closest("[data-pick]") && picker.click());
picker.addEventListener("change", () => {
  searchFor(picker.files);
  picker.value = "";
});
addEventListener("paste", ({ clipboardData: { files } }) => searchFor(files));
addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  cover.hidden = false;
});
addEventListener("dragleave", (event) => event.relatedTarget || (cover.hidden = true));
addEventListener("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  cover.hidden = true;
  searchFor(event.dataTransfer.files);
});
