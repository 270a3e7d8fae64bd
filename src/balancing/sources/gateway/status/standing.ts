// What a reconcile means for one Gateway, which the conditions of all its parts follow from.

import type { ObjectRef } from "../../../../api/ref.ts";
import { type Problem, problemMessage, severityOf } from "../../../../changes/problem.ts";
import { compareText } from "../../../../common/collections.ts";
import type { GatewayObject } from "../../../model/gateway-objects.ts";
import type { Fault } from "../../../model/gateway-report.ts";
import type { LiveBalancer } from "../../../model/live.ts";
import type { PublishedAddress } from "../../../model/objects.ts";
import type { Obstacle, Progress } from "../../../model/status.ts";
import type { Wanted } from "./conditions.ts";

export interface Cause extends Fault {
  readonly kind: Obstacle["kind"];
  /** The wording of a passing error may vary, and each new one would be a write that brings another reconcile. */
  readonly keepsMessage?: boolean;
}

/** False where someone must act, and Unknown where it may pass by itself. */
export const blockedBy = (type: string, cause: Cause): Wanted => ({
  ...cause,
  type,
  status: cause.kind === "refusal" || cause.kind === "hold" ? "False" : "Unknown",
});

/** The same for a condition of the specification, which has one reason for every wait. */
export function notYet(type: string, cause: Cause): Wanted {
  const wanted = blockedBy(type, cause);
  return wanted.status === "Unknown" ? { ...wanted, reason: "Pending" } : wanted;
}

export interface Standing {
  readonly gateway: GatewayObject;
  readonly progress: Progress;
  /** The one whose address is published. */
  readonly balancer: LiveBalancer | undefined;
  readonly isActive: boolean;
  /** Why AWS lacks what the Gateway itself specifies. */
  readonly cause: Cause | undefined;
}

const isAbout = ({ kind, namespace, name }: ObjectRef, { subject }: Problem): boolean =>
  subject.kind === kind && subject.name === name && subject.namespace === namespace;

const worstFirst: readonly Obstacle["kind"][] = ["refusal", "hold", "error", "wait"];

/** The same obstacles give the same answer in any order. */
export function worstOf(obstacles: readonly Obstacle[], region: string): Cause | undefined {
  const [worst] = obstacles
    .map(({ kind, ...problem }) => ({
      kind,
      reason: problem.code,
      message: problemMessage(problem, region),
      keepsMessage: kind === "error",
    }))
    .sort((a, b) => worstFirst.indexOf(a.kind) - worstFirst.indexOf(b.kind) || compareText(a.message, b.message));
  return worst;
}

/** What the translation itself holds is among the problems alone. */
export function causeOn(subject: ObjectRef, { obstacles, problems, region }: Progress): Cause | undefined {
  const held = problems.filter((one) => isAbout(subject, one) && severityOf(one) === "Held");
  const own = obstacles.filter((one) => isAbout(subject, one));
  return worstOf([...own, ...held.map((one): Obstacle => ({ ...one, kind: "hold" }))], region);
}

/** The worst of the subject's active problems that `counts` accepts. */
export function problemOn(
  subject: ObjectRef,
  { problems, region }: Progress,
  counts: (problem: Problem) => boolean,
): Cause | undefined {
  const found = problems.filter((one) => isAbout(subject, one) && counts(one));
  return worstOf(
    found.map((problem) => ({ ...problem, kind: "refusal" })),
    region,
  );
}

export function standingOf(
  gateway: GatewayObject,
  addresses: readonly PublishedAddress[],
  progress: Progress,
): Standing {
  const published = addresses.map(({ hostname }) => hostname);
  const balancer = progress.balancers.find(({ dnsName }) => published.includes(dnsName));
  // One that has been active never provisions again, which saves a read.
  const isActive =
    balancer !== undefined &&
    (balancer.state === "provisioning" && balancer.arn === gateway.balancerArn ? true : progress.isActive(balancer));
  // A route's failure that ends the reconcile holds the Gateway up, but is no fault of it.
  const stoppedBy = progress.isApplied ? [] : progress.obstacles.filter(({ kind }) => kind !== "hold");
  const borrowed = worstOf(stoppedBy, progress.region);
  const cause = causeOn(gateway, progress) ?? (borrowed && { ...borrowed, kind: "wait" as const });
  return { gateway, progress, balancer, isActive, cause };
}
