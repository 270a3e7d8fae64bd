import type { CapacityQuota, Quantities } from "../../../api/capacity.ts";
import type { LabelSelector } from "../../../api/wire.ts";
import { listInWords, nearestWord, quote } from "../../../common/text.ts";
import { type Node, trimSelector } from "../../fit/index.ts";
import { describeQuotaAmount, type NodeQuota, usedBy } from "../../up/decide/quotas.ts";
import { type Conclusion, type Fault, invalid, messageFor, settled, statusPatch } from "./conclusion.ts";
import { amountOf } from "./pods.ts";

/** As upstream, a quota that has a fault limits nothing. */
export type QuotaState = { readonly object: CapacityQuota } & (
  | { readonly quota: NodeQuota }
  | { readonly fault: Fault }
);

const takesValues = new Map([
  ["In", true],
  ["NotIn", true],
  ["Exists", false],
  ["DoesNotExist", false],
]);
const plainResources = ["cpu", "memory", "nodes", "pods", "ephemeral-storage"];
const labelText = "[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?";
const labelKey = new RegExp(`^([-a-z0-9.]{1,253}/)?${labelText}$`);
const labelValue = new RegExp(`^(${labelText})?$`);

/** The CRD checks only the types of a selector's fields. */
function selectorFault(selector: LabelSelector | undefined): Fault | undefined {
  for (const { key, operator, values } of trimSelector(selector) ?? []) {
    const lead = `It limits nothing, since its selector`;
    const malformed = labelKey.test(key) ? values.find((value) => !labelValue.test(value)) : key;
    if (malformed !== undefined) {
      const remedy = "Write each label as nodes have it, with several values as a list under the operator In.";
      return { evidence: `${lead} has ${quote(malformed)}, which no label can have.`, remedy };
    }
    if (takesValues.get(operator) === values.length > 0) continue;
    return {
      evidence: `${lead} has the operator ${quote(operator)} ${values.length > 0 ? "with" : "without"} values for ${key}.`,
      remedy: "Write In or NotIn with values, or Exists or DoesNotExist without.",
    };
  }
  return undefined;
}

export function readQuota(object: CapacityQuota): QuotaState {
  const { selector, limits: { resources = {} } = {} } = object.spec ?? {};
  const limits = Object.entries(resources).map(([name, quantity]) => [name, amountOf(name, quantity) ?? -1] as const);
  const [bad] = limits.find(([, amount]) => amount < 0) ?? [];
  if (bad !== undefined) {
    const evidence = `It limits nothing, since its limit for ${quote(bad)} is ${quote(String(resources[bad]))}.`;
    return { object, fault: { evidence, remedy: "Write a quantity of 0 or more, as in 64 or 256Gi." } };
  }
  const fault = selectorFault(selector);
  if (fault) return { object, fault };
  return {
    object,
    quota: { name: object.metadata.name, selector: trimSelector(selector) ?? [], limits: new Map(limits) },
  };
}

function unknownResources({ limits }: NodeQuota): Fault[] {
  return [...limits.keys()]
    .filter((name) => !plainResources.includes(name) && !/^hugepages-|^(?!(requests|limits)\.).+\//.test(name))
    .map((name) => {
      const bare = name.replace(/^(requests|limits)\./, "");
      const meant = bare.includes("/") ? bare : nearestWord(bare, plainResources);
      return {
        evidence: `No node has the resource ${quote(name)}, so that limit has no effect.`,
        remedy: `Write ${meant ?? "cpu, memory, nodes or a name such as nvidia.com/gpu"}.`,
      };
    });
}

/** Undefined when the status has these amounts, in whatever units. */
function usagePatch(present: Quantities | undefined, used: ReadonlyMap<string, number>): object | undefined {
  const dropped = Object.keys(present ?? {}).filter((name) => !used.has(name));
  const changed = [...used].filter(([name, amount]) => amountOf(name, present?.[name]) !== amount);
  if (present && dropped.length + changed.length === 0) return undefined;
  const amounts = changed.map(([name, amount]) => [name, describeQuotaAmount(name, amount)]);
  return { resources: Object.fromEntries([...dropped.map((name) => [name, null]), ...amounts]) };
}

export function concludeQuota(state: QuotaState, nodes: readonly Node[], now: number): Conclusion {
  const { object } = state;
  if ("fault" in state) {
    const refused = { holds: false, message: messageFor(state.fault) };
    const conditions = [
      { ...refused, type: "Valid", reason: "ValidationFailed" },
      { ...refused, type: "Reconciled", reason: "ReconciliationFailed" },
    ];
    const status = statusPatch(object, conditions, now);
    return { object, summary: "It is not enforced.", problems: [invalid(object, state.fault)], status };
  }
  const { quota } = state;
  const used = usedBy(quota, nodes);
  const shares = [...quota.limits].map(
    ([name, limit]) =>
      `${describeQuotaAmount(name, used.get(name) ?? 0)} of ${describeQuotaAmount(name, limit)} ${name}`,
  );
  const conditions = [
    settled("Valid", "ValidationSucceeded", "It is enforced."),
    settled("Reconciled", "ReconciliationSucceeded", "Its usage is up to date."),
  ];
  return {
    object,
    summary: shares.length > 0 ? `Its nodes use ${listInWords(shares, "and", 20)}.` : "It has no limits.",
    problems: unknownResources(quota).map((fault) => invalid(object, fault)),
    status: statusPatch(object, conditions, now, { used: usagePatch(object.status?.used?.resources, used) }),
  };
}
