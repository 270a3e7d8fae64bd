import { EC2 } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { expect } from "vitest";
import { ingresses } from "../../src/api/resources.ts";
import { stackFormat } from "../../src/balancing/stacks/record-store.ts";
import { readEveryRecord } from "../../src/kube/state.ts";
import { eventually, type Space, type World } from "./world.ts";

export const alb = (name: string) => `alb.ingress.kubernetes.io/${name}`;
export const nlb = (name: string) => `service.beta.kubernetes.io/aws-load-balancer-${name}`;

export interface Request {
  readonly host?: string;
  readonly path?: string;
  readonly port?: number;
}

/** AWS as an operator with a console has it. */
export function someoneElse({ aws }: World) {
  return { elb: new ElasticLoadBalancingV2(aws.clientConfig()), ec2: new EC2(aws.clientConfig()) };
}

/** What AWS holds under one stack's tag. */
export function stackIn({ aws }: World, name: string) {
  const own = <T extends { tags: Record<string, string> }>(all: Map<string, T>) =>
    [...all.values()].filter(({ tags }) => (tags["ingress.k8s.aws/stack"] ?? tags["service.k8s.aws/stack"]) === name);
  const balancers = own(aws.elb.loadBalancers);
  const listeners = balancers.flatMap(({ arn }) => aws.elb.listenersOf(arn));
  const rules = listeners.flatMap(({ arn }) => aws.elb.rulesOf(arn));
  return {
    balancers,
    listeners,
    rules,
    groups: own(aws.elb.targetGroups),
    securityGroups: own(aws.ec2.securityGroups),
  };
}

export const nothing = { balancers: [], listeners: [], rules: [], groups: [], securityGroups: [] };

export function only<T>(items: readonly T[]): T {
  expect(items).toHaveLength(1);
  return items[0] as T;
}

/** What a request meets: the backend's `ingress-service`, or a status code, after any authentication. */
export function answerOf({ aws }: World, loadBalancer: string, { port = 80, ...request }: Request = {}): string {
  const route = aws.elb.route({ loadBalancer, port, ...request });
  if (!route) return "refused";
  const backends = route.targetGroups
    .filter(({ weight }) => weight > 0)
    .map(({ group, serving }) => {
      const id = group.tags["ingress.k8s.aws/resource"] ?? group.tags["service.k8s.aws/resource"] ?? group.name;
      return `${id.replace(/^.*\/|:.*$/g, "")}${serving.length > 0 ? "" : " (no targets)"}`;
    });
  const code = route.action?.FixedResponseConfig?.StatusCode ?? route.action?.RedirectConfig?.StatusCode;
  return `${route.actions.length > 1 ? "login, " : ""}${code ?? backends.join(" + ")}`;
}

export function answers(world: World, loadBalancer: string, request: Request, expected: string) {
  return eventually(() => expect(answerOf(world, loadBalancer, request)).toBe(expected));
}

/** Waits until the Ingress has an address at which its own backend answers. */
export async function serving(world: World, space: Space, name: string, request: Request = {}, service = name) {
  const hostname = await space.hostname(name);
  await answers(world, hostname, request, `${name}-${service}`);
  return hostname;
}

/** Collects what `look` sees after every write to AWS, until the result is called. */
export function afterEachWrite<T>({ aws }: World, look: () => T): () => T[] {
  const seen: T[] = [];
  const stop = aws.onCall(({ write }) => void (write && seen.push(look())));
  return () => {
    stop();
    return [...new Set(seen)];
  };
}

/** Waits until the controller has recorded that AWS matches the stack, and that its record satisfies `check`. */
export function settled(world: World, key: string, check: (inputs: string) => boolean = () => true) {
  return eventually(async () => {
    const { stored } = (await readEveryRecord(world.kube, stackFormat)).find((record) => record.key === key) ?? {};
    const memory = stored?.state === "read" ? stored.value : undefined;
    expect(memory?.settledModel).toBeDefined();
    expect(check(JSON.stringify(memory?.inputs))).toBe(true);
  });
}

/** Waits until the drift check has read the load balancer this many more times. */
export async function driftChecks(world: World, arn: string, count = 2) {
  const mark = world.mark();
  const reads = () =>
    mark.calls().filter(({ operation, input }) => operation === "DescribeListeners" && input.LoadBalancerArn === arn);
  await eventually(() => expect(reads().length).toBeGreaterThan(count));
}

export const annotate = (space: Space, name: string, annotations: Record<string, string | null>) =>
  space.annotate(
    ingresses,
    name,
    Object.fromEntries(Object.entries(annotations).map(([key, value]) => [key.includes("/") ? key : alb(key), value])),
  );
