// Why a stack is being changed: which object was edited, and where.

import { describeRef } from "../../../api/ref.ts";
import type { Cause } from "../../../changes/change.ts";
import { sortedBy, unique } from "../../../common/collections.ts";
import { digestOf } from "../../../common/digest.ts";
import { listInWords } from "../../../common/text.ts";
import { desiredSecretDigests } from "../../diff/actions.ts";
import type { Overrides } from "../../diff/input.ts";
import { type DesiredStack, isDeletion } from "../../model/desired.ts";
import type { SourceObject } from "../../model/objects.ts";
import { describeStack } from "../../model/stack-id.ts";

export type Inputs = Readonly<Record<string, Readonly<Record<string, string>>>>;

export const specField = "its spec";
const fieldDigestLength = 6;
const shortName = (annotation: string): string => annotation.replace(/^[^/]*\.io\/(aws-load-balancer-)?/, "");

export function inputsOf(objects: readonly SourceObject[]): Inputs {
  const fieldsOf = ({ spec, uid, annotations }: SourceObject): [string, unknown][] => [
    [specField, spec],
    ["its identity", uid],
    ...Object.entries(annotations).map(([key, value]): [string, string] => [shortName(key), value]),
  ];
  return Object.fromEntries(
    objects.map((object) => [
      describeRef(object),
      Object.fromEntries(fieldsOf(object).map(([name, value]) => [name, digestOf(value).slice(0, fieldDigestLength)])),
    ]),
  );
}

/** Covers all that is asked of AWS, and nothing of who asks. */
export function modelDigest(desired: DesiredStack, overrides: Overrides): string {
  const anonymous = <T extends object>(part: T): T => ({ ...part, owner: undefined, defaultOwner: undefined });
  const balancers = desired.balancers.map((balancer) => ({
    ...balancer,
    subnets: sortedBy(balancer.subnets, ({ subnetId }) => subnetId),
    listeners: balancer.listeners.map((listener) => ({ ...anonymous(listener), rules: listener.rules.map(anonymous) })),
  }));
  const targetGroups = desired.targetGroups.map(anonymous);
  return digestOf([{ ...desired, balancers, targetGroups }, desiredSecretDigests(desired), overrides]);
}

function editOf(object: string, before: Inputs[string] | undefined, now: Inputs[string] | undefined): string[] {
  if (!before) return [`${object} was added`];
  if (!now) return [`${object} was removed`];
  const fields = unique([...Object.keys(before), ...Object.keys(now)]).filter((field) => before[field] !== now[field]);
  if (fields.includes("its identity")) return [`${object} was recreated`];
  return fields.length > 0 ? [`${object} changed ${listInWords(fields, "and", 4)}`] : [];
}

interface AppliedInputs {
  readonly inputs: Inputs;
  readonly settledModel?: string;
}

/** @param isNew nothing of the stack exists in AWS */
export function causeOf(
  desired: DesiredStack,
  now: Required<AppliedInputs>,
  before: AppliedInputs,
  isNew: boolean,
): Cause {
  const stack = describeStack(desired.id);
  if (before.settledModel === now.settledModel) {
    return { kind: "drift", detail: `someone else changed what belongs to ${stack}` };
  }
  if (isDeletion(desired)) return { kind: "edit", detail: `${stack} no longer specifies a load balancer` };
  if (Object.keys(before.inputs).length === 0) {
    return { kind: "edit", detail: isNew ? `${stack} is new` : `${stack} specifies it` };
  }
  const objects = unique([...Object.keys(now.inputs), ...Object.keys(before.inputs)]);
  const edits = objects.flatMap((object) => editOf(object, before.inputs[object], now.inputs[object]));
  const otherwise = `a flag, Secret, certificate or subnet that ${stack} depends on changed`;
  return { kind: "edit", detail: edits.length > 0 ? listInWords(edits, "and", 3) : otherwise };
}
