// What the load balancer cycles share.
import { expect } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { stackFormat } from "../../../src/balancing/stacks/record-store.ts";
import { readEveryRecord } from "../../../src/kube/state.ts";
import type { Space, World } from "../../support/world.ts";
import type { Cycle } from "../cycle.ts";
import type { Rig } from "../rig.ts";
import type { Stage } from "../stage.ts";

export const host = "shop.example.com";
export const balancerFlags = ["--controllers=load-balancers", "--replacement-overlap=0s", "--max-deletion-burst=0"];

function awsState({ aws: { elb, ec2, waf, shield, acm, route53 } }: World) {
  const ownerOf = ({ tags }: { tags: Record<string, string> }) => JSON.stringify(Object.entries(tags).sort());
  const names = new Map([
    ...[...elb.targetGroups.values()].map((group) => [group.arn, ownerOf(group)] as const),
    ...[...ec2.securityGroups.values()].map((group) => [group.id, ownerOf(group)] as const),
    ...[...acm.certificates.values()].map((one) => [one.arn, `${one.domains[0]} ${ownerOf(one)}`] as const),
  ]);
  const anonymous = (value: unknown) => JSON.stringify(value, (_key, part) => names.get(part) ?? part);
  const lines = [
    ...[...acm.certificates.values()].map(({ arn, status }) => [arn, status]),
    ...[...route53.zones.values()].flatMap(({ records }) => records.map(({ name, values }) => [name, values])),
    ...[...ec2.securityGroups.values()].map(({ id, ingress }) => [
      id,
      ingress.map(({ protocol, fromPort, toPort, peer }) => anonymous([protocol, fromPort, toPort, peer])).sort(),
    ]),
    ...[...elb.targetGroups.values()].map(({ arn, healthCheck, attributes }) => [
      arn,
      healthCheck,
      attributes,
      elb
        .targetsOf(arn)
        .map(({ state }) => state)
        .sort(),
    ]),
    ...[...elb.loadBalancers.values()].flatMap((balancer) => [
      [ownerOf(balancer), balancer.scheme, balancer.attributes, balancer.securityGroupIds.map(anonymous).sort()],
      [balancer.ipAddressType, balancer.ipamPoolId, balancer.capacity?.units, balancer.zones.length],
      [waf.associations.get(balancer.arn), shield.protections.size],
      ...elb
        .listenersOf(balancer.arn)
        .flatMap((listener) => [
          [ownerOf(listener), listener.certificates, listener.defaultActions],
          [listener.port, listener.sslPolicy, listener.attributes, listener.mutualAuthentication],
          ...elb.rulesOf(listener.arn).map((rule) => [ownerOf(rule), rule.priority, rule.conditions, rule.actions]),
        ]),
    ]),
  ];
  return lines.map(anonymous).sort();
}

/** Another cluster's resources, which are part of the state that is compared. */
export function addBystanders({ aws: { elb, ec2 }, network }: World): void {
  const tags = { "elbv2.k8s.aws/cluster": "other", "ingress.k8s.aws/stack": "shop/shop" };
  const Tags = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
  const Subnets = network.privateSubnets.map(({ id }) => id);
  const group = ec2.addSecurityGroup({ vpcId: network.vpc.id, name: "bystander", tags });
  elb.addLoadBalancer({ Name: "bystander", Scheme: "internal", Subnets, SecurityGroups: [group.id], Tags });
  elb.addTargetGroup({ Name: "bystander", VpcId: network.vpc.id, Port: 80, Protocol: "HTTP", Tags });
}

/** The records show that the controller has applied the edit, which the text marks, and waits for nothing. */
export async function hasRecorded({ kube }: World, mark: string): Promise<void> {
  const records = (await readEveryRecord(kube, stackFormat)).map(({ stored }) => stored);
  // The ages of the listeners and their rules are kept for good, and are no waits.
  const waitsIn = ({ timers }) => Object.keys(timers).filter((name) => !/^(listener|routes) /.test(name));
  const waits = records.map((record) => record.state === "read" && record.value.settledModel && waitsIn(record.value));
  expect(waits).toEqual(records.map(() => []));
  expect(JSON.stringify(records).includes(mark), `a record names ${mark}`).toBe(true);
}

/** Each binding is Ready at its present generation, and not stalled. */
export async function hasBindings(space: Space, count: number): Promise<void> {
  const statuses = (await space.list(targetGroupBindings)).map(({ metadata, status }) => [
    status?.observedGeneration === metadata.generation,
    status?.conditions?.filter((condition) => condition.status === "True").map(({ type }) => type),
  ]);
  expect(statuses).toEqual(Array(count).fill([true, ["Ready"]]));
}

/** Done once the new process has read these, and changed nothing. */
export function restartStage(rig: Rig, reads: string[], isDone: () => unknown): Stage {
  let since = rig.world.mark();
  return {
    name: "restart",
    restarts: true,
    async act() {
      // One that is stopped hands over its target groups, and the next would not read them.
      await rig.world.controller.kill();
      await rig.restart(() => {
        since = rig.world.mark();
      });
    },
    isDone() {
      const answered = since.calls().filter(({ error, replyLost }) => !error && !replyLost);
      expect(reads.filter((read) => !answered.some(({ operation }) => operation === read))).toEqual([]);
      return isDone();
    },
    holds: () => false,
  };
}

export function balancerCycle(rig: Rig, stages: Stage[]): Cycle {
  const { elb, ec2, acm } = rig.world.aws;
  const resources = () =>
    [elb.loadBalancers, elb.targetGroups, elb.listeners, ec2.securityGroups, acm.certificates].flatMap((all) => [
      ...all.keys(),
    ]);
  return { rig, stages, resources, state: () => awsState(rig.world) };
}
