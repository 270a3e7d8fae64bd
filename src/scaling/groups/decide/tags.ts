import { milliValue, wholeValue } from "../../../api/quantity.ts";
import { nearestWord, quote } from "../../../common/text.ts";
import { choice, duration, InvalidValue, unwrap } from "../../../settings/parsers.ts";
import type { Labels, Taint } from "../../fit/objects.ts";
import type { Declared, NodeGroup } from "./group.ts";

export const templatePrefix = "k8s.io/cluster-autoscaler/node-template/";

export interface BadTag {
  readonly key: string;
  readonly error: InvalidValue;
}

interface TemplateTags extends Declared, Pick<NodeGroup, "options"> {
  readonly bad: readonly BadTag[];
}

interface Draft {
  readonly labels: Map<string, string>;
  readonly taints: Taint[];
  readonly resources: Map<string, number>;
  readonly options: { maxProvisionMs?: number; maxStartupMs?: number };
}

const word = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const domain = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;
const effect = choice("NoSchedule", "PreferNoSchedule", "NoExecute");
/** Scale-down reads the values of the others. */
const optionNames = [
  ...["maxnodeprovisiontime", "maxnodestartuptime", "ignoredaemonsetsutilization"],
  ...["utilizationthreshold", "gpuutilizationthreshold", "unneededtime", "unreadytime"].map((end) => `scaledown${end}`),
];

function checkName(name: string): string {
  const [last = "", prefix, ...more] = name.split("/").reverse();
  if (word.test(last) && (prefix === undefined || domain.test(prefix)) && more.length === 0) return name;
  throw new InvalidValue(`${quote(name)} is not a Kubernetes name`, "End the key in a name such as example.com/team.");
}

function checkValue(value: string): string {
  if (value === "" || word.test(value)) return value;
  throw new InvalidValue(`${quote(value)} is not a label value`, "Use up to 63 letters, digits, '-', '_' and '.'.");
}

/** `value:Effect`. Also as kubectl and EKS write it: `key=value:Effect`, a bare effect, or `NO_SCHEDULE`. */
function readTaint(key: string, text: string): Taint {
  const [, stated = "", last = ""] = /^(?:(.*):)?([^:]*)$/s.exec(text) ?? [];
  const value = stated.startsWith(`${key}=`) ? stated.slice(key.length + 1) : stated;
  try {
    return { key, effect: effect.parse(last.replaceAll("_", "")), value: checkValue(value.trim()) || undefined };
  } catch {
    throw new InvalidValue(
      `${quote(text)} is not a value and an effect`,
      "Write VALUE:NoSchedule, VALUE:PreferNoSchedule or VALUE:NoExecute. The value may be empty.",
    );
  }
}

function readAmount(name: string, text: string): number {
  const amount = name === "cpu" ? milliValue(text) : wholeValue(text);
  if (amount === undefined || amount < 0 || !Number.isSafeInteger(amount)) {
    throw new InvalidValue(`${quote(text)} is not a quantity`, "Write it as Kubernetes does: 2, 500m, 100G or 16Gi.");
  }
  if ((name === "memory" || name === "ephemeral-storage") && amount > 0 && amount < 2 ** 20) {
    throw new InvalidValue(`${quote(text)} is less than a megabyte`, "Give it a unit, as in 100Gi.");
  }
  return amount;
}

function unknown(what: string, typed: string, known: readonly string[]): InvalidValue {
  const nearest = nearestWord(typed, known);
  return new InvalidValue(`${quote(typed)} is not ${what}`, nearest ? `Did you mean ${nearest}?` : "Remove the tag.");
}

const readers: Readonly<Record<string, (draft: Draft, name: string, text: string) => unknown>> = {
  label: ({ labels }, name, text) => labels.set(checkName(name), checkValue(text)),
  taint: ({ taints }, name, text) => taints.push(readTaint(checkName(name), text)),
  resources: ({ resources }, name, text) => resources.set(checkName(name), readAmount(name, text)),
  "autoscaling-options"({ options }, name, text) {
    if (!optionNames.includes(name)) throw unknown("an option", name, optionNames);
    if (name === "maxnodeprovisiontime") options.maxProvisionMs = duration.parse(text);
    if (name === "maxnodestartuptime") options.maxStartupMs = duration.parse(text);
  },
};

/** A tag that cannot be read is left out, and named in `bad`. */
export function readTemplateTags(tags: Labels): TemplateTags {
  const draft: Draft = { labels: new Map(), taints: [], resources: new Map(), options: {} };
  const bad: BadTag[] = [];
  for (const key of Object.keys(tags).sort()) {
    if (!key.startsWith(templatePrefix)) continue;
    const [kind = "", ...name] = key.slice(templatePrefix.length).trim().split("/");
    try {
      if (!Object.hasOwn(readers, kind)) throw unknown("a kind of template tag", kind, Object.keys(readers));
      readers[kind]?.(draft, name.join("/"), unwrap(tags[key] ?? ""));
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      bad.push({ key, error });
    }
  }
  return { ...draft, labels: Object.fromEntries(draft.labels), resources: Object.fromEntries(draft.resources), bad };
}

/** `over` wins. A node has one taint for each key and effect. */
export function mergeDeclared(base: Declared, over: Partial<Declared>): Declared {
  const taints = [...base.taints, ...(over.taints ?? [])];
  return {
    labels: { ...base.labels, ...over.labels },
    taints: [...new Map(taints.map((taint) => [`${taint.key}:${taint.effect}`, taint])).values()],
    resources: { ...base.resources, ...over.resources },
  };
}
