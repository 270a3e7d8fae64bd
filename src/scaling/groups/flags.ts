import { UserError } from "../../common/errors.ts";
import { quote } from "../../common/text.ts";
import {
  type FlagTable,
  flag,
  type GivenFlags,
  ignoredFlag,
  type ReaderOf,
  readFlags,
  repeatedFlag,
} from "../../settings/flags.ts";
import { boolean, choice, duration, text } from "../../settings/parsers.ts";
import { namedGroup, tagTests } from "./decide/discovery.ts";
import type { TaintRules } from "./decide/taints.ts";

export const groupFlags = {
  nodes: repeatedFlag(namedGroup, "An Auto Scaling group to manage, with bounds that narrow its own."),
  "node-group-auto-discovery": repeatedFlag(tagTests, "Manage the groups that have all of these tags."),
  "node-group-refresh-interval": flag(duration, "1m", "How often the groups are listed while nothing is happening."),
  "max-node-startup-time": flag(duration, "15m", "How long a new node has to offer what its group promised."),
  "startup-taint": repeatedFlag(text, "The key of a taint that nodes have only while they start."),
  "ignore-taint": repeatedFlag(text, "The former name of `--startup-taint`."),
  "startup-taint-prefix": repeatedFlag(text, "The beginning of such keys."),
  "status-taint": repeatedFlag(text, "The key of a taint that tells of one node's state, and never of its group."),

  "cloud-provider": flag(choice("aws"), "aws", "Ballast knows no other."),
  "aws-use-static-instance-list": ignoredFlag(boolean, "Only the instance types in use are read, each of them once."),
  "enable-csi-node-aware-scheduling": ignoredFlag(boolean, "Planned nodes always have attach limits."),
  "force-ds": ignoredFlag(boolean, "A planned node is always charged for every DaemonSet that would run on it."),
  "node-info-cache-expire-time": ignoredFlag(duration, "An observed template yields to any later edit of its group."),
  "scale-from-unschedulable": ignoredFlag(boolean, "A template never inherits a cordon."),
} satisfies FlagTable;

export type GroupOptions = ReaderOf<typeof groupFlags>;

/** Whether any group is asked for. Throws a UserError for flags that contradict each other. */
export function checkGroupFlags(given: GivenFlags): boolean {
  const options = readFlags(groupFlags, given);
  const [named, tests] = [options("nodes"), options("node-group-auto-discovery").flat()];
  for (const { name, minSize, maxSize } of named) {
    if (named.some((other) => other.name === name && (other.minSize !== minSize || other.maxSize !== maxSize))) {
      throw new UserError(`--nodes gives group ${quote(name)} two different bounds. Keep one.`);
    }
  }
  for (const { key, value } of tests) {
    if (value && tests.some((other) => other.key === key && other.value && other.value !== value)) {
      throw new UserError(
        `--node-group-auto-discovery specifies two values of ${quote(key)}, and a group must match every tag. Keep one.`,
      );
    }
  }
  return named.length > 0 || tests.length > 0;
}

export function taintRulesOf(given: GivenFlags): TaintRules {
  const flag = readFlags(groupFlags, given);
  return {
    startupKeys: [...flag("startup-taint"), ...flag("ignore-taint")],
    startupPrefixes: flag("startup-taint-prefix").filter(Boolean),
    statusKeys: flag("status-taint"),
  };
}
