// Reads a typed condition by what its field holds. Filters stay JSON text, which keeps 64-bit integers exact.

import { countOf } from "./api.js";
import { isDate, periodIn, testOf } from "./dates.js";

export const CONDITIONS = {
  in: "is",
  nin: "is not",
  lt: "is less than",
  lte: "is at most",
  gt: "is more than",
  gte: "is at least",
  exists: "is set",
  missing: "is not set",
};
const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const GROUPED = /^[-+]?[1-9]\d{0,2}([,_\s]\d{3})+(\.\d*)?$/;
const LIKE_A_DATE = /^\d+([-/.]\d+)+$/;
const TRUTHS = new Map(Object.entries({ true: "true", yes: "true", false: "false", no: "false" }));

const text = JSON.stringify;

function refuse(message) {
  throw new Error(message);
}

/** From the ends of a field's ranges, as /v1/fields gives them. */
function kindsOf(ends) {
  const of = (...types) => ends.filter((end) => types.includes(typeof end));
  const [numbers, texts] = [of("number", "bigint"), of("string")];
  const date = texts.some(isDate);
  return { numbers, texts, date, hasOtherText: !texts.every(isDate), hasTruths: of("boolean").length > 0 };
}

/** What a field holds, in words. */
export function holdings(ends) {
  const { numbers, texts, date, hasOtherText, hasTruths } = kindsOf(ends);
  const range = (noun, some) => {
    const [least, most] = some.map((end) => (typeof end === "string" ? `“${end.slice(0, 40)}”` : `${end}`));
    return some.length > 0 && `${noun} ${least === most ? `(${least})` : `from ${least} to ${most}`}`;
  };
  const kinds = [
    range("numbers", numbers),
    range(!date ? "text" : hasOtherText ? "dates and text" : "dates", texts),
    hasTruths && "true or false",
  ];
  return kinds.filter(Boolean).join(", and ") || "only empty lists";
}

/** The stored name that was meant, whatever the spaces and capitals. */
export function fieldNamed(fields, typed) {
  if (Object.hasOwn(fields, typed)) return typed;
  const plain = (name) => name.trim().toLowerCase();
  const alike = Object.keys(fields).filter((name) => plain(name) === plain(typed));
  return alike.length === 1 ? alike[0] : alike.find((name) => name === typed.trim());
}

function numberIn(typed) {
  const signed = typed.replace("−", "-");
  const bare = GROUPED.test(signed) ? signed.replace(/[,_\s]/g, "") : signed;
  if (/^[-+]?\d+$/.test(bare) && BigInt.asIntN(64, BigInt(bare)) === BigInt(bare)) return `${BigInt(bare)}`;
  if (!DECIMAL.test(bare) || !Number.isFinite(Number(bare))) return undefined;
  return Math.abs(bare) < 2 ** 53 ? `${Number(bare)}` : Number(bare).toExponential();
}

function whyNot(field, ends, typed) {
  const { numbers, date } = kindsOf(ends);
  const remedy =
    numbers.length && /^[-+]?\d*,\d+$/.test(typed)
      ? "Write a fraction with a point, such as 1.5."
      : date
        ? `“${typed}” is not read as a date. Write its year first, such as 2024, 2024-05 or 2024-05-31.`
        : `“${typed}” is not one of those.`;
  return `“${field}” holds ${holdings(ends)}. ${remedy}`;
}

/** Equal to any reading of it that the field can hold. */
function readEqual(field, ends, raw, isStored) {
  const [{ numbers, date, hasOtherText, hasTruths }, typed] = [kindsOf(ends), raw.trim()];
  const number = numbers.length > 0 && numberIn(typed);
  const truth = hasTruths && TRUTHS.get(typed.toLowerCase());
  const isText = isStored || (hasOtherText && !(date && LIKE_A_DATE.test(typed)));
  const readings = [number, truth, isText && text(typed), isText && text(raw)].filter(Boolean);
  if (!readings.length) refuse(whyNot(field, ends, typed));
  return { test: `{"in":[${[...new Set(readings)]}]}`, words: (!isText && (number || truth)) || typed };
}

function readBound(field, ends, condition, typed) {
  const { numbers, texts, date } = kindsOf(ends);
  const number = numberIn(typed);
  if (number && numbers.length) {
    return { test: `{"${condition}":${number}}`, words: texts.length ? `${number} (numbers only)` : number };
  }
  if (!texts.length && !numbers.length)
    refuse(`“${field}” holds ${holdings(ends)}. Choose “is” or “is not”.`);
  if (!texts.length || date) refuse(whyNot(field, ends, typed));
  if (number) {
    refuse(
      `“${field}” holds text, in which “9” comes after “10”. To compare it that way, write "${typed}" in quotes.`,
    );
  }
  return { test: `{"${condition}":${text(typed)}}`, words: typed };
}

async function read(field, ends, condition, raw) {
  const [{ date, hasOtherText, numbers }, typed] = [kindsOf(ends), raw.trim()];
  const isOrder = !["in", "nin"].includes(condition);
  const quoted = typed.match(/^["“](.*)["”]$/s)?.[1];
  if (quoted !== undefined) {
    const operand = isOrder ? text(quoted) : `[${text(quoted)},${text(typed)}]`;
    return { test: `{"${isOrder ? condition : "in"}":${operand}}`, words: typed };
  }
  // The ends of a field of dates do not show what other text it holds.
  const isStored = date && (await countOf(text({ [field]: typed }))) > 0;
  const isText = hasOtherText && isStored && !isOrder && !isDate(typed);
  const period = date && !isText && !(numbers.length && numberIn(typed)) && periodIn(typed);
  if (period) return { test: testOf(condition, period), words: period.words };
  return isOrder ? readBound(field, ends, condition, typed) : readEqual(field, ends, raw, isStored);
}

/** A filter as `json`, and in `words` that show how it was read. Throws the cause if it cannot be. */
export async function filterOf(fields, typedField, condition, value) {
  const field = fieldNamed(fields, typedField) ?? refuse(`No picture has the field “${typedField.trim()}”.`);
  const { test, words } = ["exists", "missing"].includes(condition)
    ? { test: `{"exists":${condition === "exists"}}`, words: "" }
    : await read(field, fields[field], condition, value);
  const json = `{${text(field)}:${test}}`;
  return {
    json: condition === "nin" ? `{"$not":${json}}` : json,
    words: `${field} ${CONDITIONS[condition]} ${words}`.trim(),
  };
}
