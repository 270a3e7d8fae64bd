import { expect } from "vitest";
import { gateways, routeResources } from "../../../src/api/gateway.ts";
import { loadBalancerConfigurations } from "../../../src/api/gateway-configuration.ts";
import { services } from "../../../src/api/resources.ts";
import { stackFormat } from "../../../src/balancing/stacks/record-store.ts";
import { readEveryRecord } from "../../../src/kube/state.ts";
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
import { addClasses, isAccepted, isProgrammed, object, reaches } from "./gateway-fixture.ts";

const [http, https] = [
  { name: "http", port: 80, protocol: "HTTP" },
  { name: "https", port: 443, protocol: "HTTPS", hostname: host, tls: { options: { "example.com/from": "acm" } } },
];
const infrastructure = { parametersRef: { group: "gateway.k8s.aws", kind: "LoadBalancerConfiguration", name: "edge" } };
const edge = (...listeners: object[]) =>
  object("Gateway", "edge", { gatewayClassName: "alb", infrastructure, listeners });
const configuration = (spec: object) => object("LoadBalancerConfiguration", "edge", spec);
const stream = object("Gateway", "stream", {
  gatewayClassName: "nlb",
  listeners: [{ name: "mqtt", port: 1883, protocol: "TCP" }],
});

const backendRefs = (name: string) => [{ name, port: 80, namespace: name === "api" ? "backends" : undefined }];
const shop = (paths: Record<string, string>) =>
  object("HTTPRoute", "shop", {
    parentRefs: [{ name: "edge" }],
    hostnames: [host],
    rules: Object.entries(paths).map(([value, name]) => ({
      matches: [{ path: { type: "PathPrefix", value } }],
      backendRefs: backendRefs(name),
    })),
  });
const broker = (name: string) =>
  object("TCPRoute", "broker", { parentRefs: [{ name: "stream" }], rules: [{ backendRefs: backendRefs(name) }] });

/** An ALB and an NLB are made for two Gateways, their routes are edited, the ALB is replaced, and both are deleted. */
export async function gatewaysCycle(timing: Timing): Promise<Cycle> {
  const rig = await Rig.start(timing, [...balancerFlags, "--default-target-type=ip"], { gatewayApi: true });
  const { world } = rig;
  const { elb, ec2, acm } = world.aws;
  acm.addCertificate({ domains: ["*.example.com"] });
  addBystanders(world);
  await addClasses(world);
  const [space, backends] = await Promise.all(["shop", "backends"].map((name) => world.namespace({ name })));
  const apps = Object.entries({ web: space, next: space, api: backends });
  await Promise.all(apps.map(([name, where]) => where.app(name).then(() => where.readyPods(name))));
  const from = [{ group: "gateway.networking.k8s.io", kind: "HTTPRoute", namespace: "shop" }];
  await backends.apply(object("ReferenceGrant", "shop", { from, to: [{ group: "", kind: "Service" }] }));
  const counts = () => [elb.loadBalancers.size, elb.targetGroups.size, ec2.securityGroups.size];
  const countsAtStart = counts();
  await rig.crash();

  async function hasSettled(scheme: string, remote: number, isServed: () => boolean) {
    const health = [...elb.targetGroups.keys()].map((arn) => `${elb.targetsOf(arn).map(({ state }) => state)}`).sort();
    expect(health).toEqual(["", ...Array(2 + remote).fill("healthy,healthy")]);
    expect([elb.loadBalancers.size, isServed()]).toEqual([3, true]);
    expect(ec2.securityGroups.get(world.network.nodeSecurityGroup.id)?.ingress).toMatchObject([{ fromPort: 8080 }]);
    await hasRecorded(world, "HTTPRoute shop/shop");
    await Promise.all([
      isProgrammed(world, space, "edge", scheme),
      isProgrammed(world, space, "stream", "internal"),
      isAccepted(space, "HTTPRoute", "shop"),
      isAccepted(space, "TCPRoute", "broker"),
      hasBindings(space, 2),
      hasBindings(backends, remote),
    ]);
  }

  const serves = (main: RegExp) => () => reaches(world, main, { host }) && reaches(world, main, { port: 1883 });
  const servesEdited = (main: RegExp) => () =>
    serves(main)() && reaches(world, /api/, { host, path: "/api" }) && reaches(world, main, { host, port: 443 });
  const isCreated = () => hasSettled("internet-facing", 0, serves(/web/));
  const edited = { tags: { team: "shop" }, sourceRanges: ["0.0.0.0/0"] };
  const stages: Stage[] = [
    {
      name: "create",
      act: () =>
        space.apply(
          configuration({ scheme: "internet-facing" }),
          shop({ "/": "web" }),
          broker("web"),
          edge(http),
          stream,
        ),
      isDone: isCreated,
    },
    restartStage(rig, ["DescribeRules", "DescribeTargetHealth"], isCreated),
    {
      name: "edit",
      act: () =>
        space.apply(
          configuration({ ...edited, scheme: "internet-facing" }),
          edge(http, https),
          shop({ "/": "web", "/api": "api" }),
        ),
      isDone: () => hasSettled("internet-facing", 1, servesEdited(/web/)),
      holds: serves(/web/),
      recreate: async () => rig.recreate(services, await backends.get(services, "api")),
    },
    {
      name: "switch",
      act: () => space.apply(shop({ "/": "next", "/api": "api" }), broker("next")),
      isDone: () => hasSettled("internet-facing", 1, servesEdited(/next/)),
      holds: servesEdited(/web|next/),
    },
    {
      name: "replace",
      act: () => space.apply(configuration({ ...edited, scheme: "internal" })),
      isDone: () => hasSettled("internal", 1, servesEdited(/next/)),
      holds: servesEdited(/next/),
    },
    {
      name: "delete",
      act: () =>
        Promise.all([
          space.delete(gateways, "edge"),
          space.delete(gateways, "stream"),
          space.delete(loadBalancerConfigurations, "edge"),
          space.delete(routeResources.TCPRoute, "broker"),
        ]),
      async isDone() {
        expect(counts()).toEqual(countsAtStart);
        const left = [gateways, loadBalancerConfigurations].map((resource) => space.list(resource));
        expect((await Promise.all([...left, readEveryRecord(world.kube, stackFormat)])).flat()).toEqual([]);
        // The route that is left must not go on saying that it is served.
        expect((await space.get(routeResources.HTTPRoute, "shop")).status?.parents ?? []).toEqual([]);
        await Promise.all([space, backends].map((one) => hasBindings(one, 0)));
      },
    },
  ];
  return balancerCycle(rig, stages);
}
