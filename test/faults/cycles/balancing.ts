import { expect } from "vitest";
import { ingresses, services } from "../../../src/api/resources.ts";
import { stackFormat } from "../../../src/balancing/stacks/record-store.ts";
import { readEveryRecord } from "../../../src/kube/state.ts";
import { annotate, answerOf, nlb, type Request } from "../../support/balancers.ts";
import type { Cycle } from "../cycle.ts";
import { Rig, type Timing } from "../rig.ts";
import type { Stage } from "../stage.ts";
import {
  addBystanders,
  balancerCycle,
  balancerFlags,
  hasBindings,
  hasRecorded,
  host,
  restartStage,
} from "./balancer-fixture.ts";

const edited = {
  scheme: "internet-facing",
  "listen-ports": '[{"HTTP": 80}, {"HTTPS": 443}]',
  tags: "team=shop",
  "healthcheck-path": "/up",
  "load-balancer-attributes": "idle_timeout.timeout_seconds=90",
};
const broker = {
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "broker", annotations: { [nlb("type")]: "external", [nlb("nlb-target-type")]: "instance" } },
  spec: { type: "LoadBalancer", selector: { app: "web" }, ports: [{ port: 1883, targetPort: 8080, nodePort: 30_080 }] },
};

/** An Ingress and a Service are created, the Ingress is edited, regrouped and replaced, and both are deleted. */
export async function balancingCycle(timing: Timing): Promise<Cycle> {
  const rig = await Rig.start(timing, balancerFlags);
  const { world } = rig;
  const { elb, ec2, acm } = world.aws;
  acm.addCertificate({ domains: ["*.example.com"] });
  addBystanders(world);
  // Internal load balancers must then find their subnets by route.
  for (const { tags } of world.network.privateSubnets) delete tags["kubernetes.io/role/internal-elb"];
  const space = await world.namespace({ name: "shop" });
  await Promise.all(["web", "api"].map((name) => space.app(name).then(() => space.readyPods(name))));
  const counts = () => [elb.loadBalancers.size, elb.targetGroups.size, ec2.securityGroups.size];
  const countsAtStart = counts();
  await rig.crash();

  async function hasSettled(scheme: string, backends: number, mark: string) {
    const health = [...elb.targetGroups.keys()].map((arn) => `${elb.targetsOf(arn).map(({ state }) => state)}`).sort();
    expect(health).toEqual(["", ...Array(backends).fill("healthy,healthy"), "healthy,healthy,healthy"]);
    expect(elb.loadBalancers.size).toBe(3);
    const nodeRules = ec2.securityGroups.get(world.network.nodeSecurityGroup.id)?.ingress;
    expect(nodeRules).toMatchObject([{ fromPort: 8080, toPort: 30_080 }]);
    await hasRecorded(world, mark);
    const served = [await space.get(ingresses, "shop"), await space.get(services, "broker")].map(
      ({ metadata, status }) => [
        metadata.finalizers?.length,
        elb.loadBalancerNamed(status?.loadBalancer?.ingress?.[0]?.hostname ?? "")?.scheme,
      ],
    );
    expect(served).toEqual([
      [1, scheme],
      [1, "internal"],
    ]);
    await hasBindings(space, backends + 1);
  }

  const reaches = (backend: string, request: Request) =>
    [...elb.loadBalancers.keys()].some((arn) => answerOf(world, arn, request) === backend);
  const holds = () => reaches("shop-web", { host }) && reaches("broker", { port: 1883 });
  const holdsEdited = () =>
    holds() && reaches("shop-api", { host, path: "/api" }) && reaches("shop-web", { host, port: 443 });
  const recreate = async () => rig.recreate(ingresses, await space.get(ingresses, "shop"));
  const stages: Stage[] = [
    {
      name: "create",
      act: () =>
        Promise.all([
          space.ingress("shop", { host, paths: { "/": "web" }, annotations: { scheme: "internet-facing" } }),
          space.apply(broker),
        ]),
      isDone: () => hasSettled("internet-facing", 1, "Ingress shop/shop"),
    },
    restartStage(rig, ["DescribeRules", "DescribeTargetGroupAttributes", "DescribeTargetHealth"], () =>
      hasSettled("internet-facing", 1, "Ingress shop/shop"),
    ),
    {
      name: "edit",
      act: () => space.ingress("shop", { host, paths: { "/": "web", "/api": "api" }, annotations: edited }),
      isDone: () => hasSettled("internet-facing", 2, "listen-ports"),
      holds,
      recreate: async () => rig.recreate(services, await space.get(services, "api")),
    },
    {
      name: "regroup",
      act: () => annotate(space, "shop", { "group.name": "edge" }),
      isDone: () => hasSettled("internet-facing", 2, "group.name"),
      holds: holdsEdited,
    },
    {
      name: "replace",
      act: () => annotate(space, "shop", { scheme: "internal", "group.order": "1" }),
      isDone: () => hasSettled("internal", 2, "group.order"),
      holds: holdsEdited,
      recreate,
    },
    {
      name: "delete",
      act: () => Promise.all([space.delete(ingresses, "shop"), space.delete(services, "broker")]),
      async isDone() {
        expect(counts()).toEqual(countsAtStart);
        const left = [await space.list(ingresses), await readEveryRecord(world.kube, stackFormat)];
        expect([...left.flat(), await space.find(services, "broker")]).toEqual([undefined]);
        await hasBindings(space, 0);
      },
    },
  ];
  return balancerCycle(rig, stages);
}
