// Search by a file, a stored picture, a part of either, or words.

import { post, search } from "./api.js";
import { draftBox, listenForBox, showBox } from "./box.js";
import { asShown, summaryOf, verdictOf } from "./claims.js";
import { database } from "./connection.js";
import { storedSide } from "./detail.js";
import { byId, counted } from "./dom.js";
import { facts } from "./facts.js";
import { where } from "./filters.js";
import { status } from "./http.js";
import { aboutMethod, offerMethods, verifies } from "./methods.js";
import { bar, imageOf } from "./pictures.js";
import { Results } from "./results.js";
import { step } from "./route.js";
import { loadUpload } from "./uploads.js";
import { askByWords, showWords } from "./words.js";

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
    canvas.replaceChildren(Object.assign(imageOf(subject), { alt: "The query" }), byId("box"));
    byId("query-palette").replaceChildren();
  }
  panel.classList.toggle("unseeable", !subject.src && !(database.info.thumbnails && subject.record.width));
  panel.classList.toggle("whole", Boolean(subject.isVideo));
  panel.style.setProperty("--ratio", subject.width / subject.height || 1);
  byId("query-name").textContent = subject.name;
  byId("query-facts").replaceChildren(...(subject.record ? [facts(subject.record)] : []));
  panel.hidden = false;
}

async function ask(args, { box, method }, k, signal, onProgress) {
  const subject = await subjectOf(args, signal).catch((error) => {
    if (!signal.aborted) panel.hidden = true;
    throw error;
  });
  signal.throwIfAborted();
  showSubject(subject);
  const part = { like: args.like, box: box && JSON.stringify(box) };
  const itself = box && verifies(method) ? undefined : args.like; // a stored picture is among its own hits
  const body = box ? subject.preview : subject.bytes;
  async function others(count, filter) {
    const asked = {
      ...part,
      method,
      k: Math.min(itself ? count + 1 : count, status.limits.k),
      where: filter,
    };
    const { hits, seconds } = await search("query", asked, signal, body, onProgress);
    const kept = hits.filter(({ id }) => id !== itself).slice(0, count);
    return { hits: kept.map((hit) => asShown({ ...subject, box, method }, hit)), seconds };
  }
  const { hits, seconds } = await others(k, where());
  const { colors } = args.like && !box ? subject : await post("colors", part, signal, body);
  byId("query-palette").replaceChildren(colors.length ? bar(colors) : "");
  const query = { ...subject, box, method, colors };
  const isCut = hits.length >= Math.min(k, status.limits.k - 1);
  const verdict = await verdictOf(query, hits, isCut, async () => (await others(k)).hits);
  return { hits, seconds, query, verdict, summary: summaryOf(query, hits) };
}

function showPassedOver({ name, others }) {
  const count = counted(Number(others), "other was", "others were");
  byId("passed-over").hidden = !(others > 0);
  byId("passed-over").textContent = `One file is searched at a time. This is ${name}, and ${count} left out.`;
}

/** What is drawn is what was searched, so a draft stays only while the address does. */
export async function show(args) {
  const hasPicture = Boolean(args.like || args.upload);
  const box = boxIn(args.box);
  const method = args.method ?? (box ? "region" : "auto");
  if (["like", "upload", "text"].some((name) => args[name] !== current[name])) {
    results.reset();
    panel.hidden = true;
  }
  if (JSON.stringify(args) !== JSON.stringify(current)) showBox(box);
  current = args;
  showWords(args.text);
  byId("search-start").hidden = hasPicture || Boolean(args.text);
  byId("search-body").hidden = !byId("search-start").hidden;
  showPassedOver(args);
  methodChoice.value = method;
  byId("method-hint").textContent = aboutMethod(method);
  if (hasPicture) await results.run(args, (...how) => ask(args, { box, method }, ...how));
  else if (args.text) await results.run(args, (k, signal) => askByWords(args.text, k, signal));
}

const searchFor = (box, method) => step({ box: box?.join(","), method, k: undefined });

offerMethods(methodChoice);
methodChoice.addEventListener("change", () =>
  searchFor(draftBox() ?? boxIn(current.box), methodChoice.value),
);
listenForBox((box) => searchFor(box, box && current.box ? current.method : undefined));
