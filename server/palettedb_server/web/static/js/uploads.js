// A picture that is dropped, pasted or picked anywhere on the page starts a search.

import { failure, send, status } from "./api.js";
import { byId } from "./dom.js";
import { go } from "./route.js";

const KEPT = 8; // for the Back button
const uploads = new Map();

class Upload {
  #loaded;

  constructor(file) {
    this.file = file;
  }

  /** The file's `bytes`, and a `preview` from the server, since a browser cannot show HEIC or TIFF. */
  async load(signal) {
    if (this.#loaded) return this.#loaded;
    const { name, size } = this.file;
    if (size > status.limits.file_bytes) {
      throw failure(
        "too_large",
        `${name} is larger than the limit of ${status.limits.file_bytes / 2 ** 20} MiB`,
      );
    }
    const buffer = await this.file.arrayBuffer().catch(() => {
      throw failure("unreadable", `${name} cannot be read; it may be a folder`);
    });
    const bytes = new Blob([buffer]);
    const preview = await (await send("preview", { name }, { method: "POST", body: bytes, signal })).blob();
    return (this.#loaded = { bytes, preview, src: URL.createObjectURL(preview) });
  }

  forget() {
    URL.revokeObjectURL(this.#loaded?.src);
  }
}

export const uploadOf = (key) => uploads.get(key);

function searchFor(file) {
  const key = crypto.randomUUID().slice(0, 8);
  uploads.set(key, new Upload(file));
  if (uploads.size > KEPT) {
    const [[oldest, upload]] = uploads;
    upload.forget();
    uploads.delete(oldest);
  }
  go("search", { upload: key });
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
