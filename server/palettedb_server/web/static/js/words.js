// Search by words, where the collection's model reads them.

import { search } from "./api.js";
import { command } from "./commands.js";
import { database } from "./connection.js";
import { byId, counted, element } from "./dom.js";
import { where } from "./filters.js";
import { go } from "./route.js";

const [form, hint] = [byId("words"), byId("words-hint")];
const VERDICT = {
  title: "Ranked by meaning",
  advice: "The closest come first, even if none of them shows it.",
};
let drawn;

function hintFor({ model, thumbnails }) {
  if (model?.reads_text) return ["Or describe it in the field above."];
  if (model) return [`Its model, ${model.name}, reads no words.`];
  if (!thumbnails) return [];
  return ["To search by words too, add a model: ", element("code", {}, `${command("index")} --model`)];
}

export function showWords(text) {
  form.hidden = !database.info.model?.reads_text;
  hint.replaceChildren(...hintFor(database.info));
  if (text !== drawn) form.elements.text.value = (drawn = text) ?? ""; // or a refresh would undo the typing
}

export async function askByWords(text, k, signal) {
  const { hits, seconds } = await search("query", { text, k, where: where() }, signal);
  const query = { role: "Query", name: "The words", text, colors: [] };
  return {
    hits,
    seconds,
    query,
    verdict: VERDICT,
    summary: `The closest ${counted(hits.length, "picture")}`,
  };
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  go("search", { text: form.elements.text.value.trim() || undefined });
  form.elements.text.focus();
});
