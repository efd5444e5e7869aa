// The metadata filters, which all views share: their chips, and the dialog that adds one.

import { countOf, get } from "./api.js";
import { button, byId, element, redraw } from "./dom.js";
import { currentRoute, step } from "./route.js";
import { notice } from "./states.js";
import { CONDITIONS, fieldNamed, filterOf, holdings } from "./values.js";

const dialog = byId("filter-dialog");
const form = byId("filter-form");
const SUGGESTED = 500;
let stored; // the fields, as they will be once they have come

/** An address that was cut or mistyped gives a filter that the database refuses, never no filter. */
function parts() {
  const { filters = "[]" } = currentRoute().args;
  try {
    return JSON.parse(filters).map(({ json, words }) => ({ json: `${json}`, words: `${words}` }));
  } catch {
    return [{ json: "?", words: "An unreadable filter" }];
  }
}

function combined(some) {
  const all = some.map(({ json }) => json);
  return all.length > 1 ? `{"$and":[${all}]}` : all[0];
}

export const where = () => combined(parts());

const use = (some) => step({ filters: some.length ? JSON.stringify(some) : undefined, k: undefined });

export const clearFilters = () => button("Clear filters", () => use([]));

export const noneMatch = () =>
  notice("No picture matches the filter", "Remove a filter, or change it.", clearFilters());

function remove(at) {
  use(parts().toSpliced(at, 1));
  byId("filter-open").focus();
}

export function showFilters() {
  const chip = ({ words }, at) =>
    element(
      "li",
      { title: words },
      element("span.clipped", {}, words),
      button("×", () => remove(at), ".icon", { "aria-label": `Remove ${words}`, "data-key": `chip ${at}` }),
    );
  redraw(byId("chips"), ...parts().map(chip));
}

const complain = (error) => (byId("filter-error").textContent = error.message);

/** The database judges a filter before any view uses it. */
function onSubmit(source, read) {
  source.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      const wanted = [...parts(), await read(source.elements)];
      await countOf(combined(wanted));
      if (!dialog.open) return;
      dialog.close();
      source.reset();
      use(wanted);
    } catch (error) {
      complain(error);
    }
  });
}

onSubmit(form, async ({ field, condition, value }) =>
  filterOf((await stored).fields, field.value, condition.value, value.value),
);
onSubmit(byId("json-form"), ({ json }) => {
  JSON.parse(json.value); // for its error
  return { json: json.value, words: json.value };
});

async function guide() {
  const { field, condition, value } = form.elements;
  value.disabled = ["exists", "missing"].includes(condition.value);
  const { fields } = await stored;
  const name = fieldNamed(fields, field.value);
  byId("field-hint").textContent = name === undefined ? "" : `It holds ${holdings(fields[name])}.`;
  const names = Object.keys(fields);
  const isLike = (each) => names.length <= SUGGESTED || each.includes(field.value);
  const options = names.filter(isLike).slice(0, SUGGESTED);
  if (`${options}` !== `${[...byId("fields").options].map((option) => option.value)}`) {
    byId("fields").replaceChildren(...options.map((each) => new Option(each, each)));
  }
}

form.elements.condition.append(
  ...Object.entries(CONDITIONS).map(([value, words]) => new Option(words, value)),
);
form.addEventListener("input", () => guide().catch(complain));
byId("filter-open").addEventListener("click", () => {
  byId("filter-error").textContent = "";
  stored = get("fields");
  guide().catch(complain);
  dialog.showModal();
});
