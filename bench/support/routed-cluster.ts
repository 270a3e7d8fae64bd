// A cluster with many Gateways. Each has a namespace of HTTPRoutes, and each route a host and a Service of its own.

import type { Sandbox } from "../../sandbox/index.ts";
import { applyManifests } from "../../sandbox/manifests.ts";
import { namespaces } from "../../src/api/resources.ts";
import type { Manifest } from "../../src/api/wire.ts";
import { mapLimited } from "../../src/common/concurrency.ts";
import { addApp, addNodes, type Name, range } from "./crowded-cluster.ts";

export interface Size {
  readonly gateways: number;
  readonly routesOfGateway: number;
}

/** By path prefix, the weight of each Service. */
export type Rules = Readonly<Record<string, Readonly<Record<string, number>>>>;

const apiVersion = "gateway.networking.k8s.io/v1";
const className = "alb";
const gatewayName = "edge";
/** In each namespace, and in no route at first. */
export const spareService = "spare";

export const routeAt = (gateway: number, index: number): Name => ({
  namespace: `team-${gateway}`,
  name: `app-${index}`,
});

const hostOf = ({ name }: Name): string => `${name}.example.com`;

export async function applyRoute({ kube }: Sandbox, at: Name, rules: Rules): Promise<void> {
  const spec = {
    parentRefs: [{ name: gatewayName }],
    hostnames: [hostOf(at)],
    rules: Object.entries(rules).map(([value, weights]) => ({
      matches: [{ path: { type: "PathPrefix", value } }],
      backendRefs: Object.entries(weights).map(([name, weight]) => ({ name, port: 80, weight })),
    })),
  };
  const route: Manifest & { spec: object } = { apiVersion, kind: "HTTPRoute", metadata: at, spec };
  await applyManifests(kube, [route]);
}

/** Whether AWS sends each path to healthy targets of these Services, with these weights. */
export function isInEffect({ aws: { elb } }: Sandbox, at: Name, rules: Rules): boolean {
  const stack = `${at.namespace}/${gatewayName}`;
  const balancer = [...elb.loadBalancers.values()].find(({ tags }) => tags["gateway.k8s.aws.alb/stack"] === stack);
  return Object.entries(rules).every(([path, weights]) => {
    const route = balancer && elb.route({ loadBalancer: balancer.arn, port: 80, host: hostOf(at), path });
    const used = route?.targetGroups.filter(({ weight }) => weight > 0) ?? [];
    const isOf = (tags: Readonly<Record<string, string>>, service: string): boolean =>
      tags["gateway.k8s.aws.alb/resource"]?.endsWith(`-${service}:8080`) === true;
    return (
      used.length === Object.keys(weights).length &&
      Object.entries(weights).every(([service, wanted]) =>
        used.some(({ group, weight, serving }) => isOf(group.tags, service) && weight === wanted && serving.length > 0),
      )
    );
  });
}

export const routesOf = ({ gateways, routesOfGateway }: Size): Name[] =>
  range(gateways).flatMap((gateway) => range(routesOfGateway).map((index) => routeAt(gateway, index)));

export const firstRules = ({ name }: Name): Rules => ({ "/shop": { [name]: 1 } });

/** Makes the objects, in a sandbox that has no nodes. No load balancer exists until a controller has run. */
export async function addRoutes(sandbox: Sandbox, size: Size, signal: AbortSignal): Promise<void> {
  const { kube } = sandbox;
  await addNodes(sandbox);
  const gatewayClass = { controllerName: "gateway.k8s.aws/alb" };
  await kube.apply({ apiVersion, kind: "GatewayClass", metadata: { name: className }, spec: gatewayClass });
  await mapLimited(range(size.gateways), async (gateway) => {
    const { namespace } = routeAt(gateway, 0);
    await kube.create(namespaces, { metadata: { name: namespace } });
    await addApp(sandbox, { namespace, name: spareService });
    const spec = { gatewayClassName: className, listeners: [{ name: "http", port: 80, protocol: "HTTP" }] };
    await kube.apply({ apiVersion, kind: "Gateway", metadata: { namespace, name: gatewayName }, spec });
  });
  await mapLimited(routesOf(size), async (at) => {
    signal.throwIfAborted();
    await addApp(sandbox, at);
    await applyRoute(sandbox, at, firstRules(at));
  });
}
