// Reads a typed year, month, day or time as a period, and words a filter for it.

const MONTHS = "january february march april may june july august september october november december".split(
  " ",
);
const STORED = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?$/;
const DATE = /^(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?)(?:[T ](\d.*))?)?)?$/i;
const WITH_A_NAME = [
  /^(?:(?<day>\d\d?) +)?(?<name>[a-z]{3,})\.?,? +(?<year>\d{4})$/i,
  /^(?<name>[a-z]{3,})\.? +(?<day>\d\d?),? +(?<year>\d{4})$/i,
  /^(?<year>\d{4}) +(?<name>[a-z]{3,})\.?(?: +(?<day>\d\d?))?$/i,
];
const TIME =
  /^([01]?\d|2[0-3])(?::([0-5]\d)(?::([0-5]\d)([.,]\d+)?)?)? ?(Z|UTC|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?$/i;

/** Whether the database takes a stored text for a time. */
export const isDate = (text) => STORED.test(text);

function partsOf(typed) {
  const { year, name, day } = WITH_A_NAME.map((form) => typed.match(form)).find(Boolean)?.groups ?? {};
  if (!name) return typed.match(DATE)?.slice(1) ?? [];
  return [year, `${1 + MONTHS.findIndex((month) => month.startsWith(name.toLowerCase()))}`, day];
}

/** Its `first` and `last` bounds, whether it `isClosed`, and its `words`. Nothing, if no calendar has it. */
export function periodIn(typed) {
  const [year, month, day, time] = partsOf(typed);
  const first = [year, month, day].flatMap((part) => part?.padStart(2, "0") ?? []).join("-");
  if (!year || !new Date(first).toJSON()?.startsWith(first)) return undefined;
  return time ? timeIn(first, time) : { first, last: `${first}~`, words: first }; // "~" sorts after any rest
}

/** Both bounds are whole ISO times, which the database compares as times and not as text. */
function timeIn(day, typed) {
  const [, hour, minute, second, fraction = "", zone = ""] = typed.match(TIME) ?? [];
  if (!hour) return undefined;
  const clock = `${day}T${hour.padStart(2, "0")}:${minute ?? "00"}:${second ?? "00"}`;
  const [seconds, letters] = second ? [1, 19] : minute ? [60, 16] : [3600, 13];
  const next = new Date(Date.parse(`${clock}Z`) + 1000 * seconds).toJSON().slice(0, 19);
  const [first, words] = [clock + fraction + zone, clock.slice(0, letters) + fraction + zone];
  return fraction ? { first, last: first, isClosed: true, words } : { first, last: next + zone, words };
}

/** Every date sorts from "0" to ":". */
export function testOf(condition, { first, last, isClosed }) {
  const [until, after] = isClosed ? ["lte", "gt"] : ["lt", "gte"];
  const spans = {
    lt: { gte: "0", lt: first },
    lte: { gte: "0", [until]: last },
    gt: { [after]: last, lt: ":" },
    gte: { gte: first, lt: ":" },
  };
  return JSON.stringify(spans[condition] ?? { gte: first, [until]: last });
}
