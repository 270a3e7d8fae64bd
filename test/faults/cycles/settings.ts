import { expect } from "vitest";
import { deployments } from "../../../src/api/resources.ts";
import { answerOf, serving } from "../../support/balancers.ts";
import type { Cycle } from "../cycle.ts";
import type { InjectionPoint } from "../points.ts";
import { Rig, type Timing } from "../rig.ts";
import { balancerCycle, balancerFlags, hasBindings, hasRecorded, host, restartStage } from "./balancer-fixture.ts";

const triedElsewhere =
  /^(Describe(Load|Target|Tags|Rules|Listeners|Security|Subnets|Vpcs|Avail|Instances|Network)|Create(Rule|Target|Security)|Delete(Target|Security)|watch:(all|ingresses|target)|.*:(target|config|ingresses))/;

function tries({ operation, nth, fault }: InjectionPoint): boolean {
  // Without its records, Ballast is documented to leave the tags and attributes that it had set.
  if (fault === "lost-state") return false;
  return nth === 1 && !triedElsewhere.test(operation) && !/frozen|restart|handover/.test(fault);
}

/** A load balancer is given every setting that has a call of its own, and loses them again. Its pods have gates. */
export async function settingsCycle(timing: Timing): Promise<Cycle> {
  const rig = await Rig.start(timing, balancerFlags, { ipv6: true, nodes: 1, webhook: true });
  const { world } = rig;
  const { elb, ec2, acm, waf, shield } = world.aws;
  const { publicSubnets, vpc } = world.network;
  // A name beyond the first hundred is not in ACM's listing.
  const many = Array.from({ length: 100 }, (_, index) => `${index}.example.org`);
  acm.addCertificate({ domains: [...many, host] });
  const pair = ["a", "b"].map((name) => acm.addCertificate({ domains: [`${name}.example.net`] }).arn);
  waf.addWebAcl("shop");
  elb.addTrustStore("clients");
  shield.subscribed = true;
  ec2.addSecurityGroup({ vpcId: vpc.id, name: "own", tags: { Name: "own" } });

  const space = await world.namespace({ name: "shop", gates: true });
  const plain = {
    scheme: "internet-facing",
    "listen-ports": '[{"HTTP": 80}, {"HTTPS": 443}]',
    subnets: `${publicSubnets.slice(0, 2).map(({ id }) => id)}`,
    "ip-address-type": "ipv4",
    "wafv2-acl-arn": "none",
    "shield-advanced-protection": "false",
    "minimum-load-balancer-capacity": "CapacityUnits=0",
    "mutual-authentication": '[{"port": 443, "mode": "off"}]',
  };
  const { "wafv2-acl-arn": _, ...kept } = plain;
  const dressed = {
    ...kept,
    "listen-ports": '[{"HTTP": 80}, {"HTTPS": 443}, {"HTTP": 8080}]',
    subnets: `${publicSubnets.map(({ id }) => id)}`,
    "ip-address-type": "dualstack",
    "ipam-ipv4-pool-id": "ipam-pool-1",
    "wafv2-acl-name": "shop",
    "shield-advanced-protection": "true",
    "minimum-load-balancer-capacity": "CapacityUnits=100",
    "mutual-authentication": '[{"port": 443, "mode": "verify", "trustStore": "clients"}]',
    "certificate-arn": `${pair}`,
    "listener-attributes.HTTP-80": "routing.http.response.server.enabled=false",
    "target-group-attributes": "deregistration_delay.timeout_seconds=5",
    tags: "team=shop",
  };
  const set = (annotations: Record<string, string>, paths: Record<string, string>, replicas: number) =>
    Promise.all([
      space.ingress("shop", { host, paths, annotations }),
      space.patch(deployments, "web", { spec: { replicas } }),
    ]);
  await space.app("web");
  await space.apply({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "twin" },
    spec: { selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] },
  });
  await space.readyPods("web");
  await rig.crash();
  await set(plain, { "/": "web" }, 2);
  const address = await serving(world, space, "shop", { host }, "web");

  async function hasSettled(mark: string, replicas: number, backends = 1) {
    const targets = [...elb.targetGroups.keys()].flatMap((arn) => elb.targetsOf(arn));
    expect(targets.map(({ state }) => state)).toEqual(Array(replicas * backends).fill("healthy"));
    await hasRecorded(world, mark);
    await hasBindings(space, backends);
    const pods = await space.readyPods("web", replicas);
    expect(new Set(targets.map(({ id }) => id))).toEqual(new Set(pods.map(({ status }) => status?.podIP)));
  }
  const holds = () => answerOf(world, address, { host }) === "shop-web";
  const cycle = balancerCycle(rig, [
    {
      name: "dress",
      act: () => set(dressed, { "/": "web", "/cart": "web" }, 3),
      isDone: () => hasSettled("wafv2-acl-name", 3),
      holds,
    },
    restartStage(rig, ["GetWebACLForResource", "DescribeProtection", "DescribeCapacityReservation"], () =>
      hasSettled("wafv2-acl-name", 3),
    ),
    {
      name: "strip",
      act() {
        // AWS allows two decreases a day.
        for (const { capacity } of elb.loadBalancers.values()) capacity?.decreases.splice(0);
        return set(plain, { "/": "web", "/a": "web", "/b": "web" }, 2);
      },
      isDone: () => hasSettled("wafv2-acl-arn", 2),
      holds,
    },
    {
      name: "rearrange",
      act: () =>
        set(
          { ...plain, "security-groups": "own", "manage-backend-security-group-rules": "true" },
          { "/": "web", "/a": "twin", "/b/c": "web" },
          2,
        ),
      isDone: () => hasSettled("security-groups", 2, 2),
      holds,
    },
  ]);
  return { ...cycle, tries };
}
