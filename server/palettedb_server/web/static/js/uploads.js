// A picture that is dropped, pasted or picked anywhere on the page starts a search.

import { asBlob, send, shelve, unshelve } from "./api.js";
import { byId } from "./dom.js";
import { failure, status } from "./http.js";
import { go } from "./route.js";

let latest = {}; // the `key` of the one in use, and its `bytes` to come or all that was `loaded`

/** Shelved first, so that the address leads to it after a reload too. */
async function shelved(key, file) {
  const limit = status.limits.file_bytes;
  if (file.size > limit) {
    throw failure("too_large", `${file.name} is larger than the limit of ${limit / 2 ** 20} MiB`);
  }
  const buffer = await file.arrayBuffer().catch(() => {
    throw failure("unreadable", `${file.name} cannot be read; it may be a folder`);
  });
  const bytes = new Blob([buffer]);
  await shelve(key, bytes);
  return bytes;
}

/** The file's `bytes`, and a `preview` from the server, since a browser cannot show HEIC or TIFF. */
export async function loadUpload(key, name, signal) {
  if (latest.key === key && latest.loaded) return latest.loaded;
  const bytes = await (latest.key === key ? latest.bytes : unshelve(key, { read: asBlob, signal }));
  if (!bytes) throw failure("gone", `${name} is no longer kept by this page`);
  const preview = await send("preview", { name }, { method: "POST", body: bytes, read: asBlob, signal });
  const { width, height } = await createImageBitmap(preview);
  signal.throwIfAborted();
  use({ key, loaded: { bytes, preview, width, height, src: URL.createObjectURL(preview) } });
  return latest.loaded;
}

function use(upload) {
  URL.revokeObjectURL(latest.loaded?.src);
  latest = upload;
}

function searchFor(file) {
  const key = crypto.randomUUID().slice(0, 8);
  use({ key, bytes: shelved(key, file) });
  go("search", { upload: key, name: file.name });
}

const picker = byId("file");
const cover = byId("drop-cover");
const hasFiles = (event) => event.dataTransfer.types.includes("Files");

addEventListener("click", (event) => event.target.closest("[data-pick]") && picker.click());
picker.addEventListener("change", () => {
  if (picker.files.length) searchFor(picker.files[0]);
  picker.value = "";
});
addEventListener("paste", ({ clipboardData: { files } }) => files.length && searchFor(files[0]));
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
  if (event.dataTransfer.files.length) searchFor(event.dataTransfer.files[0]);
});
