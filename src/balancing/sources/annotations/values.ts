import { unique } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import { pairs } from "../../../settings/pairs.ts";
import {
  boolean,
  choice,
  InvalidValue,
  integer,
  listOf,
  type Parser,
  refine,
  sequenceOf,
  text,
  unwrap,
  word,
} from "../../../settings/parsers.ts";
import type { Attributes } from "../../model/desired.ts";
import type { Tags } from "../../model/stack-id.ts";
import { cidr } from "./addresses.ts";

export const port = integer(1, 65535);
export const scheme = choice("internal", "internet-facing");
export const targetType = choice("instance", "ip");
export const onOrOff = choice("on", "off");

/** @param advice completes "Write ..." */
export function matching(type: string, pattern: RegExp, advice: string, clean = word): Parser<string> {
  return {
    type,
    parse(raw) {
      const value = clean(raw);
      if (pattern.test(value)) return value;
      throw new InvalidValue(`${quote(raw)} is not a valid ${type}`, `Write ${advice}.`);
    },
  };
}

const lowerWord = (raw: string): string => word(raw).toLowerCase();

export const singleLine = matching("text", /^[^\p{Cc}]+$/u, "one line that is not empty", unwrap);
export const identifier = matching("name", /^[^\s,]+$/, "one name, without spaces");

export const groupName = matching(
  "group name",
  /^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/,
  "at most 63 letters, digits, hyphens and dots, with a letter or digit at both ends",
  lowerWord,
);

export const balancerName = matching(
  "load balancer name",
  /^(?!internal-)[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?$/,
  'at most 32 letters, digits and hyphens, with no hyphen at either end and no "internal-" at the start',
);

export const arn = matching("ARN", /^arn:[^\s:]+:[^\s:]+:[^\s:]*:[^\s:]*:\S+$/, "the whole ARN, from arn: on");

export function awsId(prefix: string): Parser<string> {
  return matching(
    `${prefix}- ID`,
    new RegExp(`^${prefix}-[a-z0-9-]+$`),
    `an ID that starts with ${prefix}-`,
    lowerWord,
  );
}

export function orNone(parser: Parser<string>): Parser<string> {
  return { type: `${parser.type} or none`, parse: (raw) => (lowerWord(raw) === "none" ? "none" : parser.parse(raw)) };
}

/** Items that hold no white space may be split by it too, which is what a folded YAML scalar gives. */
export function spaced<T>(items: Parser<T[]>): Parser<T[]> {
  return { type: items.type, parse: (raw) => items.parse(unwrap(raw).replace(/(?<!(?:^|\s)-)[ \t]+/g, ",")) };
}

export const cidrs = spaced(listOf(cidr));
export const arns = spaced(listOf(arn));
export const prefixLists = spaced(listOf(awsId("pl")));
export const elasticIps = spaced(listOf(awsId("eipalloc")));

/** A `Name` tag may hold spaces, and may be repeated to mean several things of that name. */
export function idsOrNames(prefix: string): Parser<string[]> {
  return refine(sequenceOf(text), "list of IDs or Name tags", (items) =>
    items.flatMap((item) => {
      const words = item.split(/\s+/);
      return words.every((part) => part.startsWith(`${prefix}-`)) ? words : [item];
    }),
  );
}

export const trafficPort = "traffic-port";

/** A number, or the name of a Service's port. */
export const portOrName: Parser<number | string> = {
  type: "port number or name",
  parse: (raw) => (/^[+-]?\d+$/.test(word(raw)) ? port.parse(raw) : identifier.parse(raw).toLowerCase()),
};

export const checkPort: Parser<number | string> = { ...portOrName, type: `port number, port name or ${trafficPort}` };
export const checkInterval = integer(5, 300);
export const checkTimeout = integer(2, 120);
export const checkThreshold = integer(2, 10);
export const checkPath = matching("path", /^\/\S{0,1023}$/, "a path that starts with / and holds no spaces", unwrap);

export const successCodes: Parser<string> = refine(listOf(text), "codes or ranges of codes", (items) => {
  const codes = unique(items.map((item) => item.split("-").map(unwrap).join("-")));
  const bad = codes.length ? codes.find((code) => !/^\d{1,3}(-\d{1,3})?$/.test(code)) : "";
  if (bad === undefined) return codes.join(",");
  throw new InvalidValue(`${quote(bad)} is not a code or a range`, "Write codes as in 200, 200,302 or 200-299.");
});

export const capacityUnits: Parser<number> = refine(pairs, "CapacityUnits=n", (given) => {
  const [first, ...others] = Object.entries(given);
  if (first?.[0].toLowerCase() === "capacityunits" && others.length === 0) return integer(0).parse(first[1]);
  throw new InvalidValue(`${quote(Object.keys(given).join())} is not the key CapacityUnits`, "Write CapacityUnits=n.");
});

export function checkedTags(given: Tags): Tags {
  for (const [key, value] of Object.entries(given)) {
    if (/^aws:/i.test(key)) throw new InvalidValue(`${quote(key)} is reserved by AWS`, "Choose a key without aws:.");
    if (key.length > 128 || value.length > 256) {
      throw new InvalidValue(`the tag ${quote(key)} is too long`, "Keep keys to 128 characters and values to 256.");
    }
  }
  return given;
}

export const tags: Parser<Tags> = refine(pairs, pairs.type, checkedTags);

export const labelKey = matching(
  "label key",
  /^([a-z0-9.-]{1,253}\/)?[a-zA-Z0-9]([\w.-]{0,61}[a-zA-Z0-9])?$/,
  "a key as it stands on the nodes",
);
export const labelText = matching(
  "label value",
  /^([a-zA-Z0-9]([\w.-]{0,61}[a-zA-Z0-9])?)?$/,
  "a value as it stands on the nodes, and put commas between labels",
);

export const nodeLabels: Parser<Tags> = refine(pairs, pairs.type, (given) =>
  Object.fromEntries(Object.entries(given).map(([key, value]) => [labelKey.parse(key), labelText.parse(value)])),
);

const switchText = refine(boolean, boolean.type, String);
const crossZone: Parser<string> = {
  type: "switch",
  parse: (raw) => (lowerWord(raw) === "use_load_balancer_configuration" ? lowerWord(raw) : switchText.parse(raw)),
};

/** How AWS spells an attribute's value, by the end of its key. Other values are free text, and stay as they are. */
const attributeForms: readonly (readonly [RegExp, Parser<string>])[] = [
  [/cross_zone\.enabled$/, crossZone],
  [/\.(enabled|deny_all_igw_traffic)$/, switchText],
  [/[._]seconds$/, refine(integer(0), "seconds", String)],
  [
    /^dns_record\.client_routing_policy$/,
    choice("availability_zone_affinity", "partial_availability_zone_affinity", "any_availability_zone"),
  ],
  [/[._](type|mode|anomaly_mitigation|count|percentage)$/, { type: "word", parse: lowerWord }],
];

function storedValue(key: string, value: string): string {
  const form = value === "" ? undefined : attributeForms.find(([ending]) => ending.test(key))?.[1];
  try {
    return form?.parse(value) ?? value;
  } catch (error) {
    throw error instanceof InvalidValue ? new InvalidValue(`for ${quote(key)}, ${error.fault}`, error.remedy) : error;
  }
}

export function storedAttributes(given: Attributes): Attributes {
  const stored = new Map<string, string>();
  for (const [typed, raw] of Object.entries(given)) {
    const key = typed.toLowerCase();
    const value = storedValue(key, raw);
    if ((stored.get(key) ?? value) !== value) throw new InvalidValue(`${quote(key)} has two values`, "Keep one.");
    stored.set(key, value);
  }
  return Object.fromEntries(stored);
}

export const attributes: Parser<Attributes> = refine(pairs, pairs.type, storedAttributes);
