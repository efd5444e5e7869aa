// The metadata filter that all views share. Its parts stay JSON text, which keeps 64-bit integers exact.

import { get } from "./api.js";
import { button, byId, element } from "./dom.js";
import { notice } from "./states.js";

const CONDITIONS = {
  in: "is",
  nin: "is not",
  lt: "is less than",
  lte: "is at most",
  gt: "is more than",
  gte: "is at least",
  exists: "is set",
  missing: "is not set",
};
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

const dialog = byId("filter-dialog");
const form = byId("filter-form");
let parts = [];

const combined = (some) => (some.length ? `{"$and":[${some.map(({ json }) => json).join(",")}]}` : undefined);

export const where = () => combined(parts);

export const noneMatch = () =>
  notice(
    "No picture matches the filter",
    "Remove a filter, or change it.",
    button("Clear filters", () => use([])),
  );

function use(some) {
  parts = some;
  const chip = (part) =>
    element(
      "li",
      { title: part.words },
      element("span.clipped", {}, part.words),
      element("button.icon", { "aria-label": `Remove ${part.words}`, onclick: () => remove(part) }, "×"),
    );
  byId("chips").replaceChildren(...parts.map(chip));
  dispatchEvent(new Event("filterchange"));
}

function remove(part) {
  use(parts.filter((other) => other !== part));
  byId("filter-open").focus();
}

function isNumber(text) {
  return NUMBER.test(text) && (text.includes(".") || BigInt.asIntN(64, BigInt(text)) === BigInt(text));
}

function partOf(field, condition, value) {
  const part = (operator, operand, words) => ({
    json: `{${JSON.stringify(field)}:{"${operator}":${operand}}}`,
    words: `${field} ${CONDITIONS[condition]} ${words}`.trim(),
  });
  if (condition === "exists" || condition === "missing") return part("exists", condition === "exists", "");
  const [text, bare] = [JSON.stringify(value), value.trim()];
  if (condition !== "in" && condition !== "nin") return part(condition, isNumber(bare) ? bare : text, value);
  // The page shows 49 and "49" alike, so typing 49 finds both.
  return part(
    condition,
    isNumber(bare) || /^(true|false)$/.test(bare) ? `[${text},${bare}]` : `[${text}]`,
    value,
  );
}

/** The database judges a filter before any view uses it. */
function onSubmit(source, read) {
  source.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      const wanted = [...parts, read(source.elements)];
      await get("count", { where: combined(wanted) });
      dialog.close();
      source.reset();
      use(wanted);
    } catch (error) {
      byId("filter-error").textContent = error.message;
    }
  });
}

onSubmit(form, ({ field, condition, value }) => partOf(field.value.trim(), condition.value, value.value));
onSubmit(byId("json-form"), ({ json }) => {
  JSON.parse(json.value); // for its error
  return { json: json.value, words: json.value };
});

form.elements.condition.append(
  ...Object.entries(CONDITIONS).map(([value, words]) => new Option(words, value)),
);
const fitValue = () =>
  (form.elements.value.disabled = ["exists", "missing"].includes(form.elements.condition.value));
form.elements.condition.addEventListener("change", fitValue);

byId("filter-open").addEventListener("click", async () => {
  byId("filter-error").textContent = "";
  fitValue();
  dialog.showModal();
  const { fields } = await get("fields").catch(() => ({ fields: [] })); // only suggestions
  byId("fields").replaceChildren(...fields.map((field) => new Option(field, field)));
});
