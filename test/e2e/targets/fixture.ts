import { expect } from "vitest";
import type { Sandbox } from "../../../sandbox/index.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { pods } from "../../../src/api/resources.ts";
import { eventually, type Space } from "../../support/world.ts";

let serial = 0;

/** A target group behind a listener of its own, made as someone's Terraform would. */
export function targetGroup({ aws, network }: Sandbox, { type = "ip", attached = true, zones = 3 } = {}) {
  const name = `group-${++serial}`;
  const source = aws.ec2.addSecurityGroup({ vpcId: network.vpc.id, name }).id;
  const group = aws.elb.addTargetGroup({
    Name: name,
    VpcId: network.vpc.id,
    Port: 80,
    Protocol: "HTTP",
    TargetType: type,
  });
  const attach = () => {
    const Subnets = network.privateSubnets.slice(0, zones).map(({ id }) => id);
    const balancer = aws.elb.addLoadBalancer({ Name: name, Scheme: "internal", Subnets, SecurityGroups: [source] });
    const DefaultActions = [{ Type: "forward", TargetGroupArn: group.arn }];
    aws.elb.addListener({ LoadBalancerArn: balancer.arn, Port: 80, Protocol: "HTTP", DefaultActions });
  };
  if (attached) attach();
  const active = () => aws.elb.targetsOf(group.arn).filter(({ state }) => !state.endsWith("draining"));
  const targets = () =>
    active()
      .map(({ id, port }) => `${id}:${port}`)
      .sort();
  /** The ranges that the nodes' security group opens to this load balancer. */
  const openPorts = () =>
    network.nodeSecurityGroup.ingress
      .filter(({ peer }) => peer === source)
      .map(({ fromPort, toPort }) => `${fromPort}-${toPort}`);
  return {
    name,
    arn: group.arn,
    source,
    attach,
    targets,
    healthy: () => active().filter(({ state }) => state === "healthy"),
    holds: (wanted: string[]) => eventually(() => expect(targets()).toEqual(wanted.toSorted())),
    openPorts,
    /** Targets do not wait long for their rule, so `holds` does not imply it. */
    opens: (...ranges: string[]) => eventually(() => expect(openPorts()).toEqual(ranges)),
    isMeant: (input) => input.TargetGroupArn === group.arn,
  };
}

export function networking(source: string, ...ports: (number | string)[]) {
  return { ingress: [{ from: [{ securityGroup: { groupID: source } }], ports: ports.map((port) => ({ port })) }] };
}

export async function bind(ns: Space, name: string, spec: object, annotations?: Record<string, string>) {
  await ns.apply({
    apiVersion: "elbv2.k8s.aws/v1beta1",
    kind: "TargetGroupBinding",
    metadata: { name, annotations },
    spec: { serviceRef: { name: "web", port: 80 }, ...spec },
  });
}

/** Waits until the Ready condition of the binding's present generation has this reason. */
export function reaches(ns: Space, name: string, reason = "Reconciled") {
  return eventually(async () => {
    const binding = await ns.get(targetGroupBindings, name);
    const [ready] = binding.status?.conditions ?? [];
    expect(ready).toMatchObject({ reason, observedGeneration: binding.metadata.generation });
    return { ...binding, message: ready?.message };
  });
}

export async function addPod(ns: Space, name: string, { app = "web", annotations = {}, ...spec } = {}) {
  const containers = [{ name: "app", image: "app", ports: [{ name: "http", containerPort: 8080 }] }];
  const metadata = { name, labels: { app }, annotations };
  const [pod] = await ns.apply({ apiVersion: "v1", kind: "Pod", metadata, spec: { containers, ...spec } });
  return pod;
}

export async function readyTargets(ns: Space, count = 2, app = "web", port = 8080) {
  return (await ns.readyPods(app, count)).map(({ status }) => `${status?.podIP}:${port}`);
}

/** Waits until the pod's gate for the binding shows this status and reason. */
export function gateShows(ns: Space, pod: string, binding: string, status: string, reason: string) {
  return eventually(async () => {
    const conditions = (await ns.get(pods, pod)).status?.conditions;
    const gate = conditions?.find(({ type }) => type === `target-health.elbv2.k8s.aws/${binding}`);
    expect(gate).toMatchObject({ status, reason });
    return gate;
  });
}
