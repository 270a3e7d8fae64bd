// From one binding's `networking` and its targets' interfaces to the rules that it needs.

import { type Binding, type BindingNetworking, type BindingPeer, networkProblemCode } from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import { labelValue } from "../../../api/selector.ts";
import type { About, Problem } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { listInWords, quote } from "../../../common/text.ts";
import type { IngressPermission } from "../../model/desired.ts";
import { stackOfLabels, type Tags } from "../../model/stack-id.ts";
import { canonicalCidr } from "./addresses.ts";
import { computeTypeOf, type DesiredTarget, type DesiredTargets, isCertain } from "./desired-targets.ts";

export interface NodeRule extends IngressPermission {
  /** The security group that holds the rule. */
  readonly group: string;
  /** Only on a rule that was read from AWS. */
  readonly description?: string;
}

export interface RequiredRules {
  readonly binding: Binding;
  readonly rules: readonly NodeRule[];
  /** The sources whose existing rules must all stay, because the binding may need more than `rules`. */
  readonly guards: readonly string[] | "all";
  readonly problems: readonly Problem[];
  /** The binding was deleted, and its targets are gone. */
  readonly isLeaving?: boolean;
}

export interface NetworkInterface {
  readonly id: string;
  readonly groups: readonly string[];
}

export interface NetworkView {
  /** `pending` until AWS has been asked often enough, and undefined when it knows of none. */
  interfaceOf(target: DesiredTarget): NetworkInterface | "pending" | undefined;
  /** Undefined when the group has not been read. */
  tagsOf(group: string): Tags | undefined;
}

interface GroupChoice {
  readonly cluster: string;
  readonly tags: Tags;
}

type PortSpec = NonNullable<BindingNetworking["ingress"]>[number]["ports"][number];

function sourceOf({ securityGroup, ipBlock }: BindingPeer): string | undefined {
  if (!securityGroup) return canonicalCidr(ipBlock?.cidr ?? "");
  const id = securityGroup.groupID.trim();
  return /^sg-[\w-]+$/.test(id) ? id : undefined;
}

const peersOf = (binding: Binding): BindingPeer[] =>
  binding.spec.networking?.ingress?.flatMap(({ from }) => from) ?? [];

export function sourcesOf(binding: Binding): string[] {
  return unique(peersOf(binding).flatMap((peer) => sourceOf(peer) ?? []));
}

/** The required rules of a binding of which only the spec is known. */
export function unresolvedRules(binding: Binding): RequiredRules {
  const isLegible = peersOf(binding).every((peer) => sourceOf(peer) !== undefined);
  return { binding, rules: [], guards: isLegible ? sourcesOf(binding) : "all", problems: [] };
}

/** Hybrid nodes are outside AWS, and have no security groups. Those of an address that is no pod are not Ballast's to open. */
export function targetsWithRules(desired: DesiredTargets): readonly DesiredTarget[] {
  return peersOf(desired.binding).length > 0
    ? desired.targets.filter(({ node, isAddress }) => !isAddress && computeTypeOf(node) !== "hybrid")
    : [];
}

type ReportProblem = (evidence: string, remedy: string, about?: About) => void;

/** `isPending` when AWS has yet to be asked about some interface or group. */
export function requiredRulesOf(
  desired: DesiredTargets,
  network: NetworkView,
  choice: GroupChoice,
): RequiredRules & { readonly isPending: boolean } {
  const { binding } = desired;
  const problems = new Map<string, Problem>();
  const report: ReportProblem = (evidence, remedy, about) => {
    if (problems.size < 5)
      problems.set(evidence, { code: networkProblemCode, subject: binding, about, evidence, remedy });
  };
  const { byGroup, isPending } = placeTargets(targetsWithRules(desired), network, choice, report);
  const rules = (binding.spec.networking?.ingress ?? []).flatMap(({ from, ports }) => {
    const sources = from.flatMap((peer) => checkedSource(peer, report) ?? []);
    if (ports.length === 0) {
      report("A rule in spec.networking lists no ports, so it opens none.", "Write ports: [{}] for every TCP port.");
    }
    return [...byGroup].flatMap(([group, targets]) =>
      ports
        .flatMap((port) => rangesOf(port, targets, report))
        .flatMap((range) => sources.map((source) => ({ group, source, ...range }))),
    );
  });
  const isComplete = !isPending && problems.size === 0 && isCertain(desired) && !isOutOfStep(desired, rules);
  const guards = isComplete ? [] : unresolvedRules(binding).guards;
  return { binding, rules, guards, problems: [...problems.values()], isPending };
}

/** A Service's new port reaches its generated binding and its endpoints at different times. */
function isOutOfStep(desired: DesiredTargets, rules: readonly NodeRule[]): boolean {
  if (!stackOfLabels(desired.binding.labels)) return false;
  const ports = unique(targetsWithRules(desired).map(({ port }) => port));
  return ports.some((port) => !rules.some(({ fromPort, toPort }) => fromPort <= port && port <= toPort));
}

function checkedSource(peer: BindingPeer, report: ReportProblem): string | undefined {
  const source = sourceOf(peer);
  if (source === undefined) {
    const written = peer.securityGroup?.groupID ?? peer.ipBlock?.cidr;
    report(
      `${written === undefined ? "An empty source" : quote(written)} in spec.networking is neither a security group's ID nor an address range.`,
      "Write securityGroup.groupID as in sg-0a1b2c3d, or ipBlock.cidr as in 10.0.0.0/16.",
    );
  }
  return source;
}

function rangesOf(
  spec: PortSpec,
  targets: readonly DesiredTarget[],
  report: ReportProblem,
): Omit<IngressPermission, "source">[] {
  const protocol = (spec.protocol ?? "TCP").toLowerCase();
  // No container port may be named by digits alone, so quotes around a number leave no doubt.
  const port = typeof spec.port === "string" && /^\d+$/.test(spec.port) ? Number(spec.port) : spec.port;
  if (port === undefined) return [{ protocol, fromPort: 0, toPort: 65535 }];
  const numbers = typeof port === "number" ? [port] : unique(targets.map(({ pod }) => pod?.namedPorts.get(port)));
  return numbers.flatMap((number) => {
    if (number !== undefined && number >= 0 && number <= 65535) return [{ protocol, fromPort: number, toPort: number }];
    report(
      `Port ${quote(String(port))} in spec.networking is neither a port number nor a container port of every target.`,
      "Write a number up to 65535, or give the pods' container port that name.",
    );
    return [];
  });
}

function placeTargets(
  targets: readonly DesiredTarget[],
  network: NetworkView,
  choice: GroupChoice,
  report: ReportProblem,
): { byGroup: Map<string, DesiredTarget[]>; isPending: boolean } {
  const byGroup = new Map<string, DesiredTarget[]>();
  const lost: string[] = [];
  let isPending = false;
  for (const target of targets) {
    const found = network.interfaceOf(target);
    if (!found) lost.push(target.pod ? `pod ${keyOf(target.pod)} (${target.id})` : target.id);
    const group = typeof found === "object" ? chooseGroup(found, network, choice, report) : found;
    if (group === "pending") isPending = true;
    else if (group && !byGroup.get(group)?.push(target)) byGroup.set(group, [target]);
  }
  if (lost.length > 0) {
    report(
      `The VPC has no network interface for ${listInWords(lost, "or", 3)}, so its security group is unknown.`,
      "Pods need addresses in the VPC; on an overlay network, use instance targets or leave spec.networking out.",
    );
  }
  return { byGroup, isPending };
}

/** An interface's only security group, or else the one that is tagged for the cluster. */
function chooseGroup(
  { id, groups }: NetworkInterface,
  network: NetworkView,
  choice: GroupChoice,
  report: ReportProblem,
): string | "pending" | undefined {
  if (groups.some((group) => !network.tagsOf(group))) return "pending";
  if (groups.length === 1) return groups[0];
  const clusterTag = `kubernetes.io/cluster/${choice.cluster}`;
  const tagged = groups.filter((group) => {
    const tags = network.tagsOf(group);
    return labelValue(tags, clusterTag) !== undefined && matchesAll(tags, choice.tags);
  });
  if (tagged.length === 1) return tagged[0];
  const demanded = listInWords([clusterTag, ...Object.entries(choice.tags).map(([key, value]) => `${key}=${value}`)]);
  report(
    `Exactly one security group of interface ${id} must be tagged ${demanded}, but ${
      tagged.length === 0 ? `none of ${listInWords(groups.toSorted())} is` : `${listInWords(tagged.toSorted())} are`
    }.`,
    "Leave that tag on one of them, or pick one with --service-target-eni-security-group-tags.",
    { eni: id },
  );
  return undefined;
}

function matchesAll(tags: Tags | undefined, wanted: Tags): boolean {
  return Object.entries(wanted).every(([key, value]) => labelValue(tags, key) === value);
}
