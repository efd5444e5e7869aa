// Search by a picture, a stored picture, or a part of either.

import { post, search, status } from "./api.js";
import { listenForBox, showBox } from "./box.js";
import { storedSide } from "./detail.js";
import { button, byId, counted } from "./dom.js";
import { where } from "./filters.js";
import { methodOptions, summaryOf } from "./methods.js";
import { bar, facts, takeRatio } from "./pictures.js";
import { Results } from "./results.js";
import { amend, go } from "./route.js";
import { notice } from "./states.js";
import { uploadOf } from "./uploads.js";

const [panel, picture, methodChoice] = [byId("query"), byId("query-picture"), byId("method")];
const results = new Results(byId("search-results"), byId("search-summary"));
let current = {};

function boxIn(text = "") {
  const edges = text.split(",").map(Number);
  return edges.length === 4 && edges.every(Number.isFinite) ? edges : undefined;
}

async function subjectOf({ like, upload }, signal) {
  if (like) return storedSide("Query", like);
  return { role: "Query", name: uploadOf(upload).file.name, ...(await uploadOf(upload).load(signal)) };
}

function showSubject({ name, src, record }) {
  if (picture.getAttribute("src") !== src) {
    picture.src = src;
    byId("query-palette").replaceChildren();
  }
  byId("query-name").textContent = name;
  byId("query-facts").replaceChildren(...(record ? [facts(record)] : []));
  panel.hidden = false;
}

function summarise(method, hits) {
  if (method === "region") return `Found inside ${counted(hits.length, "picture")}`;
  const copies = hits.filter((hit) => hit.is_copy).length;
  const [verified, others] = [counted(copies, "copy", "copies"), counted(hits.length - copies, "lookalike")];
  if (method !== "auto") return method === "copies" ? verified : others;
  if (!copies) return `No copy, ${others}`;
  return copies === hits.length ? verified : `${verified} and ${others}`;
}

function nothing(method) {
  const widen = button("Show lookalikes", () => amend("search", { ...current, method: "auto" }));
  if (method === "copies") return notice("No copy of this picture", "Others may still look like it.", widen);
  if (method === "region") {
    return notice("No picture contains this part", "Try a larger part, or one with more detail.", widen);
  }
  return notice(
    "There is no other picture to find",
    where() ? "Remove a filter." : "Index some more pictures.",
  );
}

export function show(args) {
  const known = Boolean(args.like || uploadOf(args.upload));
  const isNew = args.like !== current.like || args.upload !== current.upload;
  current = args;
  byId("search-start").hidden = known;
  byId("search-body").hidden = !known;
  if (isNew || !known) {
    results.reset();
    panel.hidden = true;
    scrollTo(0, 0);
    if (document.activeElement === document.body) byId("search").querySelector("h1").focus();
  }
  if (!known) return;

  const box = boxIn(args.box);
  const method = args.method ?? (box ? "region" : "auto");
  methodChoice.value = method;
  byId("method-hint").textContent = summaryOf(method);
  showBox(box);
  results.run({
    async ask(k, signal) {
      const subject = await subjectOf(args, signal);
      signal.throwIfAborted();
      showSubject(subject);
      const part = { like: args.like, box: box && JSON.stringify(box) };
      const itself = box ? undefined : args.like; // a stored picture is among its own hits
      const asked = { ...part, method, k: Math.min(itself ? k + 1 : k, status.limits.k), where: where() };
      const body = box ? subject.preview : subject.bytes;
      const { hits, seconds } = await search("query", asked, signal, body);
      const { colors } = itself ? subject : await post("colors", part, signal, body);
      byId("query-palette").replaceChildren(bar(colors));
      const others = hits.filter(({ id }) => id !== itself).slice(0, k);
      return { hits: others, seconds, query: { ...subject, box, method, colors } };
    },
    summarise: (hits) => summarise(method, hits),
    nothing: () => nothing(method),
  });
}

picture.addEventListener("load", () => takeRatio(panel, picture));
methodChoice.append(...methodOptions());
methodChoice.addEventListener("change", () => amend("search", { ...current, method: methodChoice.value }));
listenForBox((box) => go("search", { like: current.like, upload: current.upload, box: box?.join(",") }));
