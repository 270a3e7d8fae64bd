import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { controllerAccessKeyId } from "../../../sandbox/index.ts";
import { gateways } from "../../../src/api/gateway.ts";
import { ingresses } from "../../../src/api/resources.ts";
import { stackFormat } from "../../../src/balancing/stacks/record-store.ts";
import { packagePath } from "../../../src/common/package-path.ts";
import { readEveryRecord } from "../../../src/kube/state.ts";
import { type Issued, issue, tlsData, tlsSecret } from "../../support/certificates.ts";
import type { Cycle } from "../cycle.ts";
import type { InjectionPoint } from "../points.ts";
import { Rig, type Timing } from "../rig.ts";
import { balancerCycle, balancerFlags, hasBindings, hasRecorded, host, restartStage } from "./balancer-fixture.ts";
import { addClasses, isProgrammed, object } from "./gateway-fixture.ts";

const tries = ({ operation }: InjectionPoint): boolean =>
  /Certificate|HostedZones|RecordSets|(Create|Modify)Listener$|DeleteLoadBalancer|watch:(secrets|all)/.test(operation);

const statementsOf = (name: string) =>
  JSON.parse(readFileSync(packagePath("charts", "ballast", "iam", `${name}.json`), "utf8")).Statement;

const edge = object("Gateway", "edge", {
  gatewayClassName: "ballast",
  listeners: [{ name: "https", port: 443, protocol: "HTTPS", tls: { certificateRefs: [{ name: "shop-tls" }] } }],
});

/**
 * A Gateway's Secret is imported, renewed, and renewed with another type of key, which takes a new ARN. Beside it an
 * Ingress has a certificate issued, and then one for another host. Both are deleted with all that was made for them.
 */
export async function certificatesCycle(timing: Timing): Promise<Cycle> {
  const flags = [...balancerFlags, "--feature-gates=EnableCertificateManagement=true"];
  const rig = await Rig.start(timing, flags, { gatewayApi: true, nodes: 1 });
  const { world } = rig;
  const { elb, acm, route53, iam } = world.aws;
  iam.setPolicy(controllerAccessKeyId, { Statement: ["load-balancers", "certificates"].flatMap(statementsOf) });
  const zone = route53.addZone("example.com");
  const bystander = acm.addCertificate({ domains: ["other.example.net"] }).arn;
  await addClasses(world);
  const space = await world.namespace({ name: "shop" });
  await space.app("web");
  await space.readyPods("web");
  const [first, renewed, rekeyed] = await Promise.all([{}, {}, { keyType: "P-384" }].map((how) => issue([host], how)));
  const store = (issued: Issued) => space.apply(tlsSecret("shop", "shop-tls", tlsData(issued)));
  const request = (name: string) =>
    space.ingress("blog", {
      host: `${name}.example.com`,
      paths: { "/": "web" },
      annotations: { "create-acm-cert": "true", "listen-ports": '[{"HTTPS": 443}]' },
    });
  await rig.crash();

  function servedBy(prefix: string) {
    const listener = [...elb.listeners.values()].find(({ tags }) => tags[`${prefix}/stack`]);
    return acm.certificates.get(listener?.defaultCertificate ?? "");
  }
  const served = () => ["gateway.k8s.aws.alb", "ingress.k8s.aws"].map(servedBy);
  const holds = () => served().every((certificate) => certificate?.status === "ISSUED");
  async function hasSettled({ certificate }: Issued, name: string) {
    const [imported, requested] = served();
    expect([imported?.imported?.certificate, requested?.domains]).toEqual([certificate, [`${name}.example.com`]]);
    expect([acm.certificates.size, zone.records.length]).toEqual([3, 1]);
    await hasRecorded(world, "Ingress shop/blog");
    await Promise.all([isProgrammed(world, space, "edge", "internal"), hasBindings(space, 1)]);
    const targets = [...elb.targetGroups.keys()].flatMap((arn) => elb.targetsOf(arn));
    expect(targets.map(({ state }) => state)).toEqual(["healthy", "healthy"]);
  }

  const cycle = balancerCycle(rig, [
    {
      name: "create",
      act: () => store(first).then(() => Promise.all([space.apply(edge), request("blog")])),
      isDone: () => hasSettled(first, "blog"),
    },
    restartStage(rig, ["ListCertificates", "GetCertificate", "DescribeRules"], () => hasSettled(first, "blog")),
    { name: "renew", act: () => store(renewed), isDone: () => hasSettled(renewed, "blog"), holds },
    {
      name: "replace",
      act: () => Promise.all([store(rekeyed), request("news")]),
      isDone: () => hasSettled(rekeyed, "news"),
      holds,
    },
    {
      name: "delete",
      act: () => Promise.all([space.delete(gateways, "edge"), space.delete(ingresses, "blog")]),
      async isDone() {
        expect([[...acm.certificates.keys()], zone.records, elb.loadBalancers.size]).toEqual([[bystander], [], 0]);
        const left = [space.list(gateways), space.list(ingresses), readEveryRecord(world.kube, stackFormat)];
        expect((await Promise.all(left)).flat()).toEqual([]);
      },
    },
  ]);
  return { ...cycle, tries };
}
