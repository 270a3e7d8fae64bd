import { describe, expect, test } from "vitest";
import type { ServiceObject } from "../../../src/balancing/model/objects.ts";
import { serviceTable } from "../../../src/balancing/sources/annotations/service.ts";
import { stacksOfService } from "../../../src/balancing/sources/index.ts";
import {
  balancedService,
  desiredOf,
  leftBy,
  served,
  settingsWith,
  type TranslateOptions,
  told,
  translateService,
} from "../../support/sources.ts";
import { effects, ip, port, ranges, type Spec, type Text, tls } from "./service-cases.ts";

const mqtt = (annotations: Text = {}, spec?: Spec) => balancedService("mqtt", { annotations, spec });

function partsOf(object: ServiceObject, inputs?: TranslateOptions) {
  const translation = translateService(object, inputs);
  const { balancers, targetGroups, securityGroup } = desiredOf(translation);
  const [[balancer], [group]] = [balancers, targetGroups];
  const inbound = securityGroup?.inbound.map(
    ({ protocol, fromPort, toPort, source }) => `${protocol} ${fromPort}-${toPort} ${source}`,
  );
  const nodeRules = group?.binding?.networking?.ingress?.map(({ from, ports }) => {
    const peers = from.map((peer) => peer.ipBlock?.cidr ?? peer.securityGroup?.groupID);
    return `${peers.join()} > ${ports.map(({ protocol, port }) => `${protocol}:${port}`).join()}`;
  });
  return {
    balancer,
    listener: balancer?.listeners[0],
    group,
    targetGroups,
    inbound,
    nodeRules,
    warnings: told(translation),
  };
}

const refusals: [Text, RegExp, Spec?][] = [
  [{ "quic-enabled-ports": "443" }, /UnsupportedFeature.*QUIC/],
  [
    { "service.beta.kubernetes.io/load-balancer-source-range": "10.0.0.0/8" },
    /Did you mean service.beta.kubernetes.io\/load-balancer-source-ranges/,
  ],
  [
    { "service.beta.kubernetes.io/aws-load-balancer-source-ranges": "10.0.0.0/8" },
    /Did you mean service.beta.kubernetes.io\/load-balancer-source-ranges/,
  ],
  [{ ...tls, "ssl-ports": "443" }, /ssl-ports names the port "443"/],
  [{ ...tls, "backend-protocol": "grpc" }, /Write tcp, http, \*, ssl, tls or https/],
  [{ "proxy-protocol": "true" }, /proxy-protocol: "true"/],
  [{ scheme: "internet-facing", "eip-allocations": "eipalloc-1" }, /has 1 item for 2 subnets/],
  [{ "private-ipv4-addresses": "10.0.0.9,10.0.0.10" }, /none lies in subnet-private-b/],
  [{ "ipv6-addresses": "2001:db8::1" }, /needs a dual-stack/],
  [{ [ranges]: "2001:db8::/32" }, /not dual-stack/],
  [{ attributes: "dns_record.client_routing_policy=near" }, /any_availability_zone/],
  [{}, /uses SCTP/, { ports: [port("SCTP")] }],
  [{}, /need a node port/, { ports: [{ port: 80 }] }],
];

describe("the annotations of a Service", () => {
  test.each(effects)("%j takes effect", (annotations, expected, spec) => {
    expect(partsOf(mqtt(annotations, spec))).toMatchObject({ ...expected, warnings: [] });
  });

  test.each(refusals)("%j is refused with %s, and nothing changes", (annotations, message, spec) => {
    const translation = translateService(mqtt(annotations, spec));
    expect([translation.desired, ...told(translation)]).toEqual([undefined, expect.stringMatching(message)]);
  });

  test("every one is tried above", () => {
    const tried = [...effects, ...refusals].flatMap(([annotations]) =>
      Object.keys(annotations).map((key) => key.replace(/.*\//, "")),
    );
    const isTried = (name: string) =>
      tried.some((key) => (name.includes("<") ? key.startsWith(name.split("<")[0] ?? "") : key === name));
    expect(Object.keys(serviceTable.rows).filter((name) => !isTried(name))).toEqual([]);
  });
});

describe("without security groups, nodes let in", () => {
  const bare = { "disable-nlb-sg": "true" };
  const subnets = "10.0.0.0/24,10.0.1.0/24";

  test.each<[string, Text, string[] | undefined, Spec?]>([
    ["the load balancer's subnets", ip, [`${subnets} > TCP:8080`]],
    ["the VPC, where clients keep their addresses", {}, ["10.0.0.0/16 > TCP:30080"]],
    ["everyone, if it is public", { scheme: "internet-facing" }, ["0.0.0.0/0 > TCP:30080"]],
    [
      "the source ranges and the health checks",
      { [ranges]: "192.0.2.0/24" },
      ["192.0.2.0/24 > TCP:30080", `${subnets} > TCP:30080`],
    ],
    [
      "UDP from clients and TCP checks",
      ip,
      ["10.0.0.0/16 > UDP:5353", `${subnets} > TCP:5353`],
      { ports: [port("UDP")] },
    ],
    [
      "a separate check port",
      { ...ip, "healthcheck-port": "9000" },
      [`${subnets} > TCP:8080`, `${subnets} > TCP:9000`],
    ],
    ["nobody, if the user manages that", { "manage-backend-security-group-rules": "false" }, undefined],
  ])("%s", (_name, annotations, expected, spec) => {
    expect(partsOf(mqtt({ ...bare, ...annotations }, spec)).nodeRules).toEqual(expected);
  });

  test("clients, for as long as AWS preserves their addresses", () => {
    const past = leftBy(
      translateService(mqtt({ ...bare, ...ip, "target-group-attributes": "preserve_client_ip.enabled=true" })),
    );
    expect(partsOf(mqtt({ ...bare, ...ip }), past).nodeRules).toEqual(["10.0.0.0/16 > TCP:8080"]);
  });
});

describe("a live network load balancer", () => {
  const made = (annotations: Text) => leftBy(translateService(mqtt(annotations)));

  test("keeps its scheme and subnets when they are no longer set", () => {
    const { balancer } = partsOf(mqtt(), made({ scheme: "internet-facing", subnets: "public-b" }));
    expect(balancer).toMatchObject({ scheme: "internet-facing", subnets: [{ subnetId: "subnet-public-b" }] });
  });

  test("neither gains its first security group nor loses its last", () => {
    expect(partsOf(mqtt(), made({ "disable-nlb-sg": "true" })).balancer?.securityGroups).toEqual([]);
    expect(told(translateService(mqtt({ "disable-nlb-sg": "true" }), made({})))).toEqual([
      expect.stringContaining("AWS cannot take them"),
    ]);
  });

  test.each<[Text, Text]>([
    [
      { ...tls, "backend-protocol": "SSL" },
      { ...tls, "backend-protocol": "ssl" },
    ],
    [
      { ...tls, "backend-protocol": "TLS" },
      { ...tls, "backend-protocol": "ssl" },
    ],
    [
      { ...tls, "nlb-target-type": "IP" },
      { ...tls, ...ip },
    ],
    [
      { ...tls, "enable-icmp-for-path-mtu-discovery": "On" },
      { ...tls, "enable-icmp-for-path-mtu-discovery": "on" },
    ],
  ])("is not changed by %j, which upstream passed over, until it is written exactly", (loose, exact) => {
    const shapeOf = (annotations: Text, past?: TranslateOptions) => {
      const { group, inbound, warnings } = partsOf(mqtt(annotations), past);
      return { name: group?.name, inbound, warnings };
    };
    expect(shapeOf(exact)).not.toEqual(shapeOf(tls));
    expect([shapeOf(loose), shapeOf(loose, made(loose)), shapeOf(exact, made(tls))]).toEqual(
      Array(3).fill(shapeOf(exact)),
    );
    expect(shapeOf(loose, made(tls))).toEqual({ ...shapeOf(tls), warnings: [expect.stringContaining("ChangeHeld")] });
  });

  test("keeps an attribute into which upstream read a trailing comma", () => {
    const past = made({ attributes: "access_logs.s3.prefix=logs\\," });
    const held = partsOf(mqtt({ attributes: "access_logs.s3.prefix=logs," }), past);
    expect(held).toMatchObject({
      balancer: { attributes: { "access_logs.s3.prefix": "logs," } },
      warnings: [expect.stringContaining("ChangeHeld")],
    });
    expect(partsOf(mqtt({ attributes: "access_logs.s3.prefix=logs" }), past)).toMatchObject({
      balancer: { attributes: { "access_logs.s3.prefix": "logs" } },
      warnings: [],
    });
  });
});

describe("a Service with no class", () => {
  const classless = (annotations: Text, spec?: Spec) => mqtt(annotations, { loadBalancerClass: undefined, ...spec });
  const isClaimed = (object: ServiceObject, gates = {}) =>
    stacksOfService(object, settingsWith({}, gates)).length === 1;

  test("is claimed by its type annotation", () => {
    const types: Text[] = [{ type: "nlb-ip" }, { type: "external", ...ip }, { type: "nlb" }, {}];
    expect(types.map((annotations) => isClaimed(classless(annotations)))).toEqual([true, true, false, false]);
    expect(isClaimed(mqtt({ type: "nlb-ip" }, { loadBalancerClass: "other" }))).toBe(false);
    expect(
      isClaimed(classless({ type: "nlb-ip" }, { type: "NodePort" }), { ServiceTypeLoadBalancerOnly: "true" }),
    ).toBe(false);
    expect(isClaimed(served(mqtt()), { EnableServiceController: "false" })).toBe(false);
  });

  test("gives up its load balancer with the annotation", () => {
    expect(translateService(served(classless({})))).toMatchObject({ desired: { balancers: [] }, members: [] });
  });

  test.each<Text>([
    { type: "extrenal", ...ip },
    { tpye: "external", ...ip },
    { type: "external" },
    { type: "external", "nlb-target-type": "pod" },
  ])("does not lose it to the mistake %j", (annotations) => {
    expect(translateService(served(classless(annotations)))).toMatchObject({
      desired: undefined,
      members: [{}],
      problems: [{}],
    });
  });

  test("gives it up on leaving the type LoadBalancer, if only its class had claimed it", () => {
    const object = served(classless({ type: "external" }, { type: "ClusterIP" }));
    expect(translateService(object)).toMatchObject({ desired: { balancers: [] }, problems: [] });
  });

  test("is not taken from the cloud provider by a loose spelling", () => {
    const object = { ...classless({ type: "External", ...ip }), addresses: [{ hostname: "classic.example" }] };
    expect(translateService(object)).toMatchObject({
      desired: undefined,
      members: [],
      problems: [{ code: "ChangeHeld" }],
    });
  });
});
