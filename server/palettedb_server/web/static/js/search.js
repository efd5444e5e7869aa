// Search by a picture, a stored picture, or a part of either.

import { post, search } from "./api.js";
import { listenForBox, showBox } from "./box.js";
import { summaryOf, verdictOf } from "./claims.js";
import { storedSide } from "./detail.js";
import { byId } from "./dom.js";
import { where } from "./filters.js";
import { status } from "./http.js";
import { aboutMethod, offerMethods } from "./methods.js";
import { bar, facts, imageOf } from "./pictures.js";
import { Results } from "./results.js";
import { amend, step } from "./route.js";
import { loadUpload } from "./uploads.js";

const THUMBNAIL_SIDE = 160;

const [panel, canvas, methodChoice] = [byId("query"), byId("canvas"), byId("method")];
const results = new Results(byId("search-results"), byId("search-summary"));
let current = {};

function boxIn(text = "") {
  const edges = text.split(",").map(Number);
  return edges.length === 4 && edges.every(Number.isFinite) ? edges : undefined;
}

/** With the `width` and `height` of what a part is cut from. */
async function subjectOf({ like, upload, name = "The file" }, signal) {
  if (!like) return { role: "Query", name, ...(await loadUpload(upload, name, signal)) };
  const side = await storedSide("Query", like, signal);
  const { width, height } = side.record;
  const scale = Math.min(1, THUMBNAIL_SIDE / Math.max(width, height));
  return { ...side, width: scale * width, height: scale * height };
}

function showSubject(subject) {
  if (panel.hidden) {
    canvas.querySelector("img").replaceWith(Object.assign(imageOf(subject), { alt: "The query" }));
    delete canvas.dataset.fault;
    byId("query-palette").replaceChildren();
  }
  panel.style.setProperty("--ratio", subject.width / subject.height || 1);
  byId("query-name").textContent = subject.name;
  byId("query-facts").replaceChildren(...(subject.record ? [facts(subject.record)] : []));
  panel.hidden = false;
}

async function ask(args, { box, method }, k, signal) {
  const subject = await subjectOf(args, signal).catch((error) => {
    if (!signal.aborted) panel.hidden = true;
    throw error;
  });
  signal.throwIfAborted();
  showSubject(subject);
  const part = { like: args.like, box: box && JSON.stringify(box) };
  const itself = box ? undefined : args.like; // a stored picture is among its own hits
  const body = box ? subject.preview : subject.bytes;
  async function others(count, filter) {
    const asked = {
      ...part,
      method,
      k: Math.min(itself ? count + 1 : count, status.limits.k),
      where: filter,
    };
    const { hits, seconds } = await search("query", asked, signal, body);
    return { hits: hits.filter(({ id }) => id !== itself).slice(0, count), seconds };
  }
  const { hits, seconds } = await others(k, where());
  const { colors } = itself ? subject : await post("colors", part, signal, body);
  byId("query-palette").replaceChildren(bar(colors));
  const query = { ...subject, box, method, colors };
  const isCut = hits.length >= Math.min(k, status.limits.k - 1);
  const verdict = await verdictOf(query, hits, isCut, async () => (await others(k)).hits);
  return { hits, seconds, query, verdict, summary: summaryOf(query, hits) };
}

export async function show(args) {
  const hasSubject = Boolean(args.like || args.upload);
  const box = boxIn(args.box);
  const method = args.method ?? (box ? "region" : "auto");
  const isNew = args.like !== current.like || args.upload !== current.upload;
  if (isNew) {
    results.reset();
    panel.hidden = true;
  }
  if (isNew || args.box !== current.box) showBox(box);
  current = args;
  byId("search-start").hidden = hasSubject;
  byId("search-body").hidden = !hasSubject;
  methodChoice.value = method;
  byId("method-hint").textContent = aboutMethod(method);
  if (hasSubject) await results.run(args, (k, signal) => ask(args, { box, method }, k, signal));
}

offerMethods(methodChoice);
methodChoice.addEventListener("change", () => amend({ method: methodChoice.value, k: undefined }));
listenForBox((box) => {
  const keepsMethod = box && current.box;
  step({ box: box?.join(","), method: keepsMethod ? current.method : undefined, k: undefined });
});
