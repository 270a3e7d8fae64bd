// Reads of the load balancer controller only what one object needs.

import { type Binding, serviceKeyOf } from "../../api/binding.ts";
import { endpointSlices, nodes, pods, type Resource, secrets, services } from "../../api/resources.ts";
import { selectorText } from "../../api/selector.ts";
import type { KubeObject, Service } from "../../api/wire.ts";
import { balancerNamed, describeTags, describeTargetGroups } from "../../balancing/cloud/describe.ts";
import { type StackId, stackKey } from "../../balancing/model/stack-id.ts";
import type { BalancingDeps } from "../../balancing/stacks/deps.ts";
import type { StackReader } from "../../balancing/stacks/reader.ts";
import { groupKeyOf } from "../../balancing/targets/caches.ts";
import { isDefined, unique } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import type { KubeClient } from "../../kube/client.ts";
import { servicesBehind } from "../gateway-family.ts";
import { serviceNameLabel } from "../plan/decide/endpoints.ts";
import { Overlay } from "../plan/overlay.ts";
import { loadStackRecords, previewStacks } from "../plan/stacks.ts";
import { attempt, type ReadResult } from "../session/read-result.ts";
import type { BalancingView, Session } from "../session/session.ts";

const readOnDemand: readonly Resource[] = [services, endpointSlices, pods, nodes];

/** Past this, listing is cheaper than asking for each. */
const mostServices = 40;

async function endpointsOf(kube: KubeClient, { metadata: { namespace, name }, spec }: Service): Promise<KubeObject[]> {
  const labelSelector = selectorText(spec?.selector);
  const [slices, members] = await Promise.all([
    kube.list(endpointSlices, { namespace, labelSelector: `${serviceNameLabel}=${name}` }),
    kube.list(pods, { namespace, labelSelector }),
  ]);
  // Only an endpoint that is not ready depends on its node.
  const unready = slices
    .flatMap(({ endpoints }) => endpoints ?? [])
    .filter(({ conditions }) => conditions?.ready === false);
  const hosts = await mapLimited(unique(unready.flatMap(({ nodeName }) => nodeName ?? [])), (node) =>
    kube.get(nodes, { name: node }),
  );
  return [...slices, ...members, ...hosts.filter(isDefined)];
}

/** Puts the Services and their endpoints into `read`. The result names the kinds that must still be listed whole. */
async function readServices(
  kube: KubeClient,
  keys: readonly string[],
  read: Overlay,
): Promise<{ listed: Resource[]; endpointsUnread?: string }> {
  if (keys.length > mostServices) return { listed: [secrets, ...readOnDemand] };
  const listed: Resource[] = [secrets];
  let endpointsUnread: string | undefined;
  const readService = async (key: string): Promise<void> => {
    const [namespace, name = ""] = key.split("/");
    const service = name ? await kube.get(services, { namespace, name }) : undefined;
    if (!service) return;
    read.put(service);
    if (service.spec?.ports?.some(({ nodePort }) => nodePort)) listed.push(nodes);
    const endpoints = await attempt(() => endpointsOf(kube, service));
    if (endpoints.state === "read") for (const object of endpoints.value) read.put(object);
    else endpointsUnread = endpoints.reason;
  };
  await mapLimited(keys, readService, 10);
  return { listed, endpointsUnread };
}

interface FocusSet {
  /** By `namespace/name`. */
  readonly services: readonly string[];
  /** Objects that were read already. */
  readonly known?: readonly KubeObject[];
}

/**
 * Reads the Ingresses, Gateways, routes, classes and bindings, and then just the Services that `choose` picks from
 * them, with their endpoints. Any other Service, pod or node seems not to exist.
 */
export async function focusOn(
  session: Session,
  choose: (deps: BalancingDeps) => FocusSet,
): Promise<ReadResult<BalancingView>> {
  const { kube } = session;
  const read = new Overlay();
  const unlisted = new Set<Resource>();
  const first = await session.balancing({
    narrow: (resource, scope) => (readOnDemand.includes(resource) ? [] : [scope]),
    async *overlay(resource, _scope, pages) {
      unlisted.add(resource);
      for await (const page of pages) {
        for (const object of page) read.put(object);
        yield page;
      }
      unlisted.delete(resource);
    },
  });
  if (first.state !== "read") return first;
  const { services: keys, known = [] } = choose(first.value.reader.deps);
  const { listed, endpointsUnread } = await readServices(kube, unique(keys), read);
  for (const object of known) read.put(object);
  const second = await session.balancing({
    // A kind that could not be listed must fail again, and not seem empty.
    narrow: (resource, scope) => (listed.includes(resource) || unlisted.has(resource) ? [scope] : []),
    overlay: (resource, scope, pages) => read.overlay(resource, scope, pages),
  });
  if (second.state !== "read") return second;
  return {
    state: "read",
    value: { ...second.value, endpointsUnread: endpointsUnread ?? second.value.endpointsUnread },
  };
}

/** With every other binding of the same target groups, since those are evaluated together. */
export function withSiblings(all: readonly Binding[], some: readonly Binding[]): Binding[] {
  const groups = new Set(some.map(groupKeyOf));
  return all.filter((binding) => groups.has(groupKeyOf(binding)));
}

export function servicesOfBindings({ bindings }: BalancingDeps, some: readonly Binding[]): string[] {
  return withSiblings(bindings.values(), some).map(serviceKeyOf);
}

export function servicesOfStacks(deps: BalancingDeps, stacks: readonly StackId[]): string[] {
  return stacks.flatMap((stack) => [
    ...(stack.source === "service" ? [stack.name] : []),
    ...deps.objects.candidates(stack).flatMap((object) => servicesBehind(object, deps.objects)),
    ...servicesOfBindings(deps, deps.bindingsByStack.get(stackKey(stack))),
  ]);
}

/** As in `internal-NAME-123456.eu-west-1.elb.amazonaws.com`. */
export function balancerNameIn(hostname: string): string | undefined {
  return /^(?:internal-)?([a-zA-Z0-9-]{1,32})-[0-9a-f]+\./.exec(hostname)?.[1];
}

/** Finds a stack's resources from its bindings and its published addresses. Their tags still decide whose they are. */
async function followReferences({ deps, inventory }: StackReader, stacks: readonly StackId[]): Promise<void> {
  const { reads } = deps.context.aws;
  const groupArns = stacks
    .flatMap((stack) => deps.bindingsByStack.get(stackKey(stack)))
    .flatMap(({ spec }) => spec.targetGroupARN || []);
  const addresses = stacks.flatMap((stack) => deps.objects.candidates(stack)).flatMap((object) => object.addresses);
  const names = unique(addresses.flatMap(({ hostname = "" }) => balancerNameIn(hostname) ?? []));
  const [groups, named] = await Promise.all([
    describeTargetGroups(reads, groupArns),
    mapLimited(names, (name) => balancerNamed(reads, name)),
  ]);
  const arns = [
    ...groups.flatMap((group) => [group.TargetGroupArn, ...(group.LoadBalancerArns ?? [])]),
    ...named.map((one) => one?.LoadBalancerArn),
  ];
  for (const [arn, tags] of await describeTags(reads, unique(arns.filter(isDefined)))) inventory.seen(arn, tags);
  inventory.skipListing();
}

/**
 * Lists the account only when something seems to be missing, which may then be only for want of a reference to it.
 * @returns also why the stack records could not be read
 */
export async function previewSelectedStacks(
  reader: StackReader,
  stacks: readonly StackId[],
): Promise<{ previews: Awaited<ReturnType<typeof previewStacks>>; unread: string[] }> {
  const [unread] = await Promise.all([loadStackRecords(reader), attempt(() => followReferences(reader, stacks))]);
  const previews = await previewStacks(reader, stacks);
  const isComplete = previews.every(({ outcome }) => {
    if (outcome.state !== "read") return true;
    const { plan, snapshot } = outcome.value;
    return (
      snapshot.live.balancers.length > 0 && ![...plan.steps, ...plan.held].some(({ action }) => action === "create")
    );
  });
  if (isComplete) return { previews, unread };
  reader.inventory.doubt();
  for (const stack of stacks) reader.setLive(stack, undefined);
  return { previews: await previewStacks(reader, stacks), unread };
}
