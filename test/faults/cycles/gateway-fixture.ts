// What the cycles with Gateways share.
import { expect } from "vitest";
import { gatewayClasses, gateways, routeResources } from "../../../src/api/gateway.ts";
import type { Request } from "../../support/balancers.ts";
import type { Space, World } from "../../support/world.ts";

export const object = (kind: string, name: string, spec: object) => ({
  apiVersion: kind.endsWith("Configuration")
    ? "gateway.k8s.aws/v1"
    : `gateway.networking.k8s.io/${kind === "ReferenceGrant" ? "v1beta1" : "v1"}`,
  kind,
  metadata: { name },
  spec,
});

export async function addClasses({ kube }: World): Promise<void> {
  const controllers = { alb: "gateway.k8s.aws/alb", nlb: "gateway.k8s.aws/nlb", ballast: "ballast/gateway" };
  for (const [name, controllerName] of Object.entries(controllers)) {
    await kube.create(gatewayClasses, { metadata: { name }, spec: { controllerName } });
  }
}

/** Whether some load balancer sends the request to healthy targets of these Services alone. */
export function reaches({ aws: { elb } }: World, services: RegExp, { port = 80, ...request }: Request): boolean {
  return [...elb.loadBalancers.keys()].some((loadBalancer) => {
    const used = elb.route({ loadBalancer, port, ...request })?.targetGroups.filter(({ weight }) => weight > 0) ?? [];
    const serviceOf = ({ tags }) =>
      (tags["gateway.k8s.aws.alb/resource"] ?? tags["gateway.k8s.aws.nlb/resource"] ?? "").replace(/^.*-|:\d+$/g, "");
    return used.length > 0 && used.every(({ group, serving }) => services.test(serviceOf(group)) && serving.length > 0);
  });
}

const trueAndCurrent = (generation: number | undefined, conditions = []) =>
  conditions
    .filter(({ status, observedGeneration }) => status === "True" && observedGeneration === generation)
    .map(({ type }) => type)
    .sort();

/** The Gateway and its listeners are programmed at its present generation, at the address of a live load balancer. */
export async function isProgrammed(world: World, space: Space, name: string, scheme: string): Promise<void> {
  const { metadata, spec, status } = await space.get(gateways, name);
  const balancer = world.aws.elb.loadBalancerNamed(status?.addresses?.[0]?.value ?? "");
  expect([balancer?.scheme, metadata.finalizers?.length], `Gateway ${name}`).toEqual([scheme, 1]);
  expect(trueAndCurrent(metadata.generation, status?.conditions), name).toEqual(["Accepted", "Programmed"]);
  expect(status?.conditions?.find(({ type }) => type === "Programmed")?.message).toBe(balancer?.arn);
  expect(status?.listeners?.map(({ conditions }) => trueAndCurrent(metadata.generation, conditions))).toEqual(
    spec.listeners.map(() => ["Accepted", "Programmed", "ResolvedRefs"]),
  );
}

/** The route has one entry for each parent, and each says that all is well at its present generation. */
export async function isAccepted(space: Space, kind: keyof typeof routeResources, name: string): Promise<void> {
  const { metadata, spec, status } = await space.get(routeResources[kind], name);
  const entries = status?.parents?.map(({ conditions }) => trueAndCurrent(metadata.generation, conditions));
  expect(entries, `${kind} ${name}`).toEqual(spec.parentRefs?.map(() => ["Accepted", "ResolvedRefs"]));
}
