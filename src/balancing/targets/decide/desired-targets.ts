import { type Binding, removalCommand, serviceKeyOf } from "../../../api/binding.ts";
import { kubectl } from "../../../api/kubectl.ts";
import { keyOf } from "../../../api/ref.ts";
import { labelValue, matchesSelector } from "../../../api/selector.ts";
import type { Target } from "../../../api/targets.ts";
import { isExcluded } from "../../../api/well-known.ts";
import type { Problem, Remedy } from "../../../changes/problem.ts";
import { sortedBy } from "../../../common/collections.ts";
import { listInWords, quote } from "../../../common/text.ts";
import { findServicePort, type ServiceObject, type ServicePortSpec } from "../../model/objects.ts";
import { stackOfLabels } from "../../model/stack-id.ts";
import { addressProblems, takesAddresses } from "./address-targets.ts";
import type { SliceEndpoint, TargetNode, TargetPod, TargetsView } from "./cluster.ts";

export interface DesiredTarget extends Target {
  readonly pod?: TargetPod;
  readonly node?: TargetNode;
  /** An endpoint that names no pod. */
  readonly isAddress?: boolean;
}

/** The targets that one binding specifies for its target group. */
export interface DesiredTargets {
  readonly binding: Binding;
  readonly targets: readonly DesiredTarget[];
  /** The IDs that stay registered, on whatever port, because what they should be cannot be told. */
  readonly spared: ReadonlySet<string> | "all";
  /** Of a new or edited binding that yields no target: the registered ones that stay, since that may be a mistake. */
  readonly keeps?: "all" | "serving";
  readonly problems: readonly Problem[];
}

export const targetKey = ({ id, port }: Target): string => `${id}:${port}`;

export const computeTypeOf = (node: TargetNode | undefined): string | undefined =>
  labelValue(node?.labels, "eks.amazonaws.com/compute-type");

export function noDesiredTargets(binding: Binding, problems: readonly Problem[] = []): DesiredTargets {
  return { binding, targets: [], spared: new Set(), problems };
}

export function isCertain({ spared }: DesiredTargets): boolean {
  return spared !== "all" && spared.size === 0;
}

/** The targets that a binding should have now. `failOpen` falls back on nodes of unknown health. */
export function desiredTargetsOf(binding: Binding, view: TargetsView, failOpen: boolean): DesiredTargets {
  const desired = targetsFromService(binding, view, failOpen);
  return desired.targets.length > 0 ? desired : { ...desired, keeps: keptWithoutTargets(binding) };
}

/** Once a spec has been applied, having no target is the Service's doing, and is obeyed. */
function keptWithoutTargets({ generation, observedGeneration, labels, spec }: Binding): DesiredTargets["keeps"] {
  if (observedGeneration === generation) return undefined;
  // Whether targets that something else registered still serve cannot be told from the cluster.
  const mayBeForeign = observedGeneration === undefined && !stackOfLabels(labels) && !spec.multiClusterTargetGroup;
  return mayBeForeign ? "all" : "serving";
}

function targetsFromService(binding: Binding, view: TargetsView, failOpen: boolean): DesiredTargets {
  const service = view.service(serviceKeyOf(binding));
  if (service === "unread") return { ...noDesiredTargets(binding), spared: "all" };
  if (!service) {
    const outcome = keptWithoutTargets(binding)
      ? "no target is added, and those that serve stay"
      : "the binding has no targets";
    const evidence = `Service ${serviceKeyOf(binding)} does not exist, so ${outcome}.`;
    const remedy = ["Create it, correct spec.serviceRef, or remove the binding: ", removalCommand(binding)];
    return noDesiredTargets(binding, [{ code: "BackendNotFound", subject: binding, evidence, remedy }]);
  }
  return binding.spec.targetType === "instance"
    ? instanceTargets(binding, service, view, failOpen)
    : ipTargets(binding, service, view, failOpen);
}

export const servicePortOf = ({ spec }: Binding, service: ServiceObject): ServicePortSpec | undefined =>
  findServicePort(service, spec.serviceRef.port, spec.targetGroupProtocol);

function missingPort(binding: Binding, service: ServiceObject): Problem {
  const { port } = binding.spec.serviceRef;
  const offered = service.spec.ports.map((one) => (one.name ? `${one.port} (${one.name})` : `${one.port}`));
  const isQuotedNumber = typeof port === "string" && /^\d+$/.test(port);
  return {
    code: "BackendNotFound",
    subject: binding,
    evidence: `Service ${keyOf(service)} has no port ${typeof port === "string" ? `named ${quote(port)}` : port}, so no new target is registered.`,
    remedy: isQuotedNumber
      ? "Write the number in spec.serviceRef.port without quotes."
      : `Set spec.serviceRef.port to ${listInWords(offered, "or") || "a port that you add to the Service"}.`,
  };
}

/** Whether the node may pass traffic on for others. Cordoning does not count against it. */
function canForward(node: TargetNode): boolean {
  return node.instanceId !== undefined && !isExcluded(node.labels) && computeTypeOf(node) !== "fargate";
}

/** What is being removed is left out, unless nothing else would be left: until then, it still serves. */
function staying<T>(all: readonly T[], isGoing: (one: T) => boolean): readonly T[] {
  const rest = all.filter((one) => !isGoing(one));
  return rest.length > 0 ? rest : all;
}

function instanceTargets(
  binding: Binding,
  service: ServiceObject,
  view: TargetsView,
  failOpen: boolean,
): DesiredTargets {
  const { nodeSelector = {} } = binding.spec;
  const candidates = view.nodes().filter((node) => canForward(node) && matchesSelector(nodeSelector, node.labels));
  const ready = candidates.filter((node) => node.ready === "True");
  const usable = ready.length === 0 && failOpen ? candidates.filter((node) => node.ready === "Unknown") : ready;
  const nodes = staying(usable, ({ isLeaving }) => isLeaving);
  const servicePort = servicePortOf(binding, service);
  const port = servicePort?.nodePort;
  if (port) {
    const targets = nodes.map((node) => ({ id: node.instanceId ?? "", port, node }));
    return { ...noDesiredTargets(binding), targets: sortedBy(targets, ({ id }) => id) };
  }
  const problem: Problem = servicePort
    ? {
        code: "NoNodePort",
        subject: binding,
        evidence: `Port ${servicePort.port} of ${service.spec.type} Service ${keyOf(service)} has no node port, which instance targets need.`,
        remedy: nodePortRemedy(service),
      }
    : missingPort(binding, service);
  return { ...noDesiredTargets(binding, [problem]), spared: new Set(nodes.map((node) => node.instanceId ?? "")) };
}

interface Candidate {
  readonly id: string;
  readonly port: number | undefined;
  readonly pod: TargetPod | undefined;
  readonly node: TargetNode | undefined;
  readonly isAddress?: boolean;
  readonly usability: "usable" | "last-resort";
}

function ipTargets(binding: Binding, service: ServiceObject, view: TargetsView, failOpen: boolean): DesiredTargets {
  const slices = view.slicesOf(keyOf(service));
  // Kubernetes gives a Service with a selector at least an empty slice, so none at all means that it is behind.
  if (slices.length === 0 && service.spec.selector && service.spec.type !== "ExternalName") {
    return { ...noDesiredTargets(binding), spared: "all" };
  }
  const family = binding.spec.ipAddressType ?? "ipv4";
  const servicePort = servicePortOf(binding, service);
  const hasAddresses = !service.spec.selector && takesAddresses(binding, service);
  const candidates = slices
    .filter((slice) => slice.family === family)
    .flatMap((slice) => {
      const port = servicePort && slice.ports.find(({ name }) => !servicePort.name || name === servicePort.name)?.port;
      return slice.endpoints.flatMap((one) => (one.pod || hasAddresses ? (candidateOf(one, port, view) ?? []) : []));
    });
  const usable = candidates.filter(({ usability }) => usability === "usable");
  const chosen = staying(
    usable.length === 0 && failOpen ? candidates : usable,
    ({ pod, node }) => pod !== undefined && node?.deregisteredPods?.get(keyOf(pod)) === pod.uid,
  );
  const targets = new Map<string, DesiredTarget>();
  const spared = new Set<string>();
  for (const { id, port, pod, node, isAddress } of chosen) {
    if (port === undefined) spared.add(id);
    else targets.set(targetKey({ id, port }), { id, port, pod, node, ...(isAddress && { isAddress }) });
  }
  const problems = [
    ...(servicePort ? familyProblems(binding, service) : [missingPort(binding, service)]),
    ...(service.spec.selector ? [] : addressProblems(binding, service, slices)),
  ];
  return { binding, targets: sortedBy(targets.values(), ({ id }) => id), spared, problems };
}

function candidateOf(endpoint: SliceEndpoint, port: number | undefined, view: TargetsView): Candidate | undefined {
  if (endpoint.pod === undefined) {
    const found = { id: endpoint.address, port, pod: undefined, node: undefined, isAddress: true };
    return endpoint.ready && !endpoint.terminating ? { ...found, usability: "usable" } : undefined;
  }
  const known = view.pod(endpoint.pod);
  const pod = known === "unread" ? undefined : known;
  if (!known || endpoint.terminating || pod?.isTerminating) return undefined;
  // A slice may still list the earlier pod of the same name.
  if (pod && endpoint.podUid !== undefined && endpoint.podUid !== pod.uid) return undefined;
  const node = view.node(pod?.node ?? endpoint.node ?? "");
  const found = { id: endpoint.address, port, pod, node };
  if (endpoint.ready) return { ...found, usability: "usable" };
  // A gated pod is not ready until it is a healthy target, so its containers have to count instead.
  if (!pod?.containersReady || !node || node.ready === "False") return undefined;
  return { ...found, usability: node.ready === "True" ? "usable" : "last-resort" };
}

/** A LoadBalancer that became a NodePort would lose its load balancer. */
function nodePortRemedy(service: ServiceObject): Remedy {
  const spec = service.spec.type === "LoadBalancer" ? { allocateLoadBalancerNodePorts: true } : { type: "NodePort" };
  const patch = kubectl("patch", service, "-p", JSON.stringify({ spec }));
  return ["Use a target group of type ip. Or, unless the Service is headless, give it node ports: ", patch];
}

function familyProblems(binding: Binding, service: ServiceObject): Problem[] {
  const family = binding.spec.ipAddressType === "ipv6" ? "IPv6" : "IPv4";
  const { ipFamilies } = service.spec;
  if (ipFamilies.length === 0 || ipFamilies.includes(family)) return [];
  const evidence = `The target group takes ${family} addresses, and Service ${keyOf(service)} has only ${ipFamilies.join()} endpoints.`;
  const remedy = `Bind a target group of the Service's family. Or, in a dual-stack cluster, set the Service's ipFamilyPolicy to PreferDualStack, which adds ${family}.`;
  return [{ code: "AddressFamilyMismatch", subject: binding, evidence, remedy }];
}

/** Whether something would still answer at a target that is no longer desired. */
export function isStillServing({ id, port }: Target, view: TargetsView): boolean {
  if (!id.startsWith("i-")) return view.podsAt(id).some((pod) => pod.containersReady && !pod.isTerminating);
  const node = view.nodes().find(({ instanceId }) => instanceId === id);
  return node?.ready === "True" && canForward(node) && view.isNodePort(port);
}

/** Also counts a node's own address, where a pod on the host's network may listen. */
export function mayStillServe(target: Target, view: TargetsView): boolean {
  return isStillServing(target, view) || view.nodes().some(({ address }) => address === target.id);
}
