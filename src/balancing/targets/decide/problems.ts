// What a binding's owner should know about its targets, although nothing has failed.

import { type Binding, describeGroup, serviceKeyOf } from "../../../api/binding.ts";
import { labelValue } from "../../../api/selector.ts";
import type { LiveTarget, Target, TargetHealth } from "../../../api/targets.ts";
import { zoneLabel } from "../../../api/well-known.ts";
import type { Problem } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { listInWords } from "../../../common/text.ts";
import type { ServicePortSpec } from "../../model/objects.ts";
import { splitPort } from "../../sources/shared/split-port.ts";
import { gatePrefix, type TargetsView } from "./cluster.ts";
import { type DesiredTarget, type DesiredTargets, servicePortOf, targetKey } from "./desired-targets.ts";
import { wantsGates } from "./gates.ts";
import { isOutsideZones, type TargetPlan } from "./plan.ts";

export const overLimitHealth: TargetHealth = {
  state: "absent",
  reason: "TargetLimitReached",
  description: "The target group is full under --max-targets-per-target-group.",
};

export const zoneOf = ({ node }: DesiredTarget): string | undefined => labelValue(node?.labels, zoneLabel);

/** For instances the limit is how one picks a few nodes of many, so only pods that it keeps out are a problem. */
export function limitProblems({ binding }: DesiredTargets, { overLimit }: TargetPlan): Problem[] {
  if (overLimit.length === 0 || binding.spec.targetType !== "ip") return [];
  const evidence = `Some pods are not registered, because ${describeGroup(binding)} is full.`;
  const remedy = "Raise --max-targets-per-target-group, or run fewer pods.";
  return [{ code: "TargetLimitReached", subject: binding, evidence, remedy }];
}

/** Other nodes pass traffic on to a zone that is not served, so again only pods are a problem. */
export function zoneProblems({ binding, targets }: DesiredTargets, live: ReadonlyMap<string, LiveTarget>): Problem[] {
  const zones = targets.flatMap((target) => {
    const found = target.pod && live.get(targetKey(target));
    return found && isOutsideZones(found) ? [zoneOf(target) ?? found.zone ?? "their zone"] : [];
  });
  if (zones.length === 0) return [];
  const evidence = `Pods in ${listInWords(unique(zones).sort())} get no traffic, because the load balancer has no subnet there.`;
  const remedy = "Add a subnet of that zone to the load balancer, or keep the pods out of it.";
  return [{ code: "ZoneNotServed", subject: binding, evidence, remedy }];
}

/** Named target ports have numbers only in the endpoints, so that is where they are compared. */
export function splitPortProblems(binding: Binding, view: TargetsView): Problem[] {
  const { targetGroupProtocol, targetType } = binding.spec;
  const service = targetGroupProtocol === "TCP_UDP" ? view.service(serviceKeyOf(binding)) : undefined;
  const servicePort = typeof service === "object" ? servicePortOf(binding, service) : undefined;
  if (typeof service !== "object" || !servicePort) return [];
  const onPods = (entry: ServicePortSpec): number | undefined =>
    view.slicesOf(serviceKeyOf(binding))[0]?.ports.find(({ name }) => name === entry.name)?.port;
  const trouble = splitPort(service, servicePort.port, targetType ?? "ip", onPods);
  return trouble ? [{ code: trouble.code, subject: binding, evidence: trouble.evidence, remedy: trouble.remedy }] : [];
}

export function keptProblems({ binding, keeps, problems, spared }: DesiredTargets, { kept }: TargetPlan): Problem[] {
  if (!keeps || kept.length === 0 || problems.length > 0 || spared === "all") return [];
  const [cause, check] =
    binding.spec.targetType === "instance"
      ? ["No node qualifies as a target", "Check spec.nodeSelector."]
      : [`Service ${serviceKeyOf(binding)} has no ready pod`, "Check spec.serviceRef and the Service's selector."];
  const evidence = `${cause}, so the earlier targets of ${describeGroup(binding)} stay.`;
  return [
    {
      code: "TargetsKept",
      subject: binding,
      evidence,
      remedy: `${check} They are deregistered once there is a new one.`,
    },
  ];
}

export function driftProblems(binding: Binding, missing: readonly Target[], foreign: readonly Target[]): Problem[] {
  const acts = [
    ...(missing.length > 0 ? [`deregistered ${listInWords(missing.map(targetKey))}`] : []),
    ...(foreign.length > 0 ? [`registered ${listInWords(foreign.map(targetKey))}`] : []),
  ];
  if (acts.length === 0) return [];
  const evidence = `In ${describeGroup(binding)}, someone else ${acts.join(" and ")}.`;
  const remedy = "Undo that, or run Ballast with --drift-repair=repair.";
  return [{ code: "DriftDetected", subject: binding, evidence, remedy }];
}

export function contestedProblem(binding: Binding): Problem {
  return {
    code: "TargetGroupContested",
    subject: binding,
    evidence: `Someone else keeps registering targets in ${describeGroup(binding)}, and Ballast keeps deregistering them.`,
    remedy: "If another cluster shares the group, set spec.multiClusterTargetGroup in every cluster's binding.",
  };
}

export function hasUngatedPods({ binding, targets }: DesiredTargets): boolean {
  const gate = gatePrefix + binding.name;
  return wantsGates(binding) && targets.some(({ pod }) => pod && !pod.gates.includes(gate));
}
