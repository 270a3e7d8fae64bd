// The `during=` part of a disruption budget: times of the week, by a time zone's wall clock.

import { setBounded } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import { InvalidValue } from "../../../settings/parsers.ts";

const day = 24 * 60;
const week = 7 * day;
const dayNames = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const everyDay = [0, 1, 2, 3, 4, 5, 6];
const example = "as in Mon-Fri 08:00-19:00 Europe/Berlin";

/** In minutes from Monday's midnight. It may run on into the next week. */
interface Span {
  readonly start: number;
  readonly length: number;
}

export interface Window {
  readonly spans: readonly Span[];
  readonly zone: string;
}

const wrap = (value: number, cycle: number): number => ((value % cycle) + cycle) % cycle;

const clocks = new Map<string, { readonly format: Intl.DateTimeFormat; at?: number; reading?: number }>();

/** @throws RangeError for an unknown zone */
function minuteOfWeek(timeZone: string, now: number): number {
  const fields = { weekday: "long", hour: "numeric", minute: "numeric", hourCycle: "h23" } as const;
  const clock = clocks.get(timeZone) ?? { format: new Intl.DateTimeFormat("en-US", { ...fields, timeZone }) };
  const at = Math.floor(now / 60_000);
  if (clock.reading !== undefined && clock.at === at) return clock.reading;
  const parts = new Map(clock.format.formatToParts(now).map(({ type, value }) => [type, value]));
  const reading =
    dayNames.indexOf(parts.get("weekday") ?? "") * day + Number(parts.get("hour")) * 60 + Number(parts.get("minute"));
  setBounded(clocks, timeZone, { format: clock.format, at, reading }, 100);
  return reading;
}

const spanAt = ({ spans }: Window, minute: number): Span | undefined =>
  spans.find(({ start, length }) => wrap(minute - start, week) < length);

export const covers = (window: Window, now: number): boolean =>
  spanAt(window, minuteOfWeek(window.zone, now)) !== undefined;

/** When a window that covers `now` stops doing so, as `Fri 19:00 Europe/Berlin`. Nothing if it never does. */
export function describeEnd(window: Window, now: number): string | undefined {
  const first = minuteOfWeek(window.zone, now);
  let end = first;
  for (let span = spanAt(window, end); span; span = spanAt(window, end)) {
    end += span.length - wrap(end - span.start, week);
    if (end - first >= week) return undefined;
  }
  const time = [Math.floor((end % day) / 60), end % 60].map((part) => String(part).padStart(2, "0")).join(":");
  return `${dayNames[Math.floor((end % week) / day)]?.slice(0, 3)} ${time} ${window.zone}`;
}

/** Abbreviations are refused, because Intl guesses: it takes BST for Bangladesh. */
function readZone(text: string): string {
  if (/^(utc|gmt|z|)$/i.test(text)) return "UTC";
  const timeZone = text.replaceAll(" ", "_");
  try {
    if (timeZone.includes("/")) {
      minuteOfWeek(timeZone, 0);
      return timeZone;
    }
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  throw new InvalidValue(
    `${quote(text)} is not a day, a time or the full name of a time zone`,
    `Write days, times and a zone of the IANA database, ${example}.`,
  );
}

const dayWord = String.raw`(?:mo|mon|monday|tu|tues?|tuesday|we|weds?|wednesday|th|thu|thurs?|thursday|fr|fri|friday|sa|sat|saturday|su|sun|sunday)s?\b\.?`;
const timeWord = String.raw`(?:\d{3,4}|\d\d?(?:[:.]\d\d(?::00)?)?)(?: ?[ap]m\b)?(?![\d:])`;
const joint = String.raw`(?:[ ,+&]|\band\b)*`;
const atStart = (pattern: string): RegExp => new RegExp(`^${joint}(?:${pattern})`, "i");
const longSpan = atStart(`(${dayWord}) ?(${timeWord})-(${dayWord}) ?(${timeWord})`);
const dayRange = atStart(String.raw`(${dayWord})(?:-(${dayWord}))?|(weekday|weekend|daily|every ?day)s?\b`);
const timeRange = atStart(`(${timeWord})-(${timeWord})`);

const readDay = (word: string): number =>
  dayNames.findIndex((name) => name.toLowerCase().startsWith(word.slice(0, 2).toLowerCase()));

function readDays([, from, to, set = ""]: RegExpExecArray): number[] {
  if (from === undefined) return { weekday: [0, 1, 2, 3, 4], weekend: [5, 6] }[set.toLowerCase()] ?? everyDay;
  const first = readDay(from);
  return everyDay.slice(0, wrap(readDay(to ?? from) - first, 7) + 1).map((offset) => first + offset);
}

function readTime(word: string): number {
  const [, hours, minutes = "0", half] = /^(\d\d?)(?:[:.]?(\d\d)(?::00)?)? ?([ap]m)?$/.exec(word.toLowerCase()) ?? [];
  const hour = half ? (Number(hours) % 12) + (half === "pm" ? 12 : 0) : Number(hours);
  const minute = hour * 60 + Number(minutes);
  if (Number(minutes) < 60 && minute <= day && !(half && Number(hours) > 12)) return minute;
  throw new InvalidValue(`${quote(word)} is not a time of day`, "Write one from 00:00 to 24:00.");
}

function readTimes([, from = "", to = ""]: RegExpExecArray): Span {
  const [start, end] = [readTime(from), readTime(to)];
  const range = quote(`${from}-${to}`);
  const lacksHalf = (word: string): boolean => /^(?:[1-9]|1[0-2])(?:[:.]\d\d)?$/.test(word);
  // 9-5 and 1-5pm are meant as working hours, and would be read as most of a day.
  if (
    (lacksHalf(to) && end < start && start <= day / 2) ||
    (lacksHalf(from) && /pm$/i.test(to) && end - start > day / 2)
  ) {
    throw new InvalidValue(
      `${range} could mean morning or afternoon`,
      "Use the 24-hour clock, as in 09:00-17:00 or 09:00-05:00.",
    );
  }
  if (start === end && start % day !== 0) {
    throw new InvalidValue(`${range} could mean no time or a whole day`, "For whole days, leave the times out.");
  }
  return { start, length: wrap(end - start, day) || day };
}

/** Times that pass midnight belong to the day on which they begin. @throws InvalidValue */
export function readWindow(text: string): Window {
  let rest = text.replace(/ ?- ?| (?:to|until|through) /gi, "-");
  const take = (pattern: RegExp): RegExpExecArray[] => {
    const match = pattern.exec(rest);
    if (match === null) return [];
    rest = rest.slice(match[0].length);
    return [match, ...take(pattern)];
  };
  const spans = take(longSpan).map(([, fromDay = "", from = "", toDay = "", to = ""]): Span => {
    const start = readDay(fromDay) * day + readTime(from);
    return { start, length: wrap(readDay(toDay) * day + readTime(to) - start, week) || week };
  });
  for (;;) {
    const before = take(dayRange);
    const times = take(timeRange).map(readTimes);
    const days = (before.length > 0 ? before : take(dayRange)).flatMap(readDays);
    if (days.length + times.length === 0) break;
    for (const index of days.length > 0 ? days : everyDay) {
      for (const { start, length } of times.length > 0 ? times : [{ start: 0, length: day }])
        spans.push({ start: index * day + start, length });
    }
  }
  const zone = readZone(rest.replace(/^[ ,(]+|[ )]+$/g, ""));
  if (spans.length === 0) throw new InvalidValue(`${quote(text)} names no days or times`, `Write them ${example}.`);
  return { spans, zone };
}
