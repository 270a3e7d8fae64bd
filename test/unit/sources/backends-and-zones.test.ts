import { describe, expect, test } from "vitest";
import {
  balancedService,
  desiredOf,
  ingress,
  leftBy,
  service,
  settingsWith,
  subnet,
  told,
  translate,
  translateService,
} from "../../support/sources.ts";

describe("one port number for several protocols", () => {
  const entry = (protocol, targetPort) => ({
    name: protocol.toLowerCase(),
    protocol,
    port: 80,
    targetPort,
    nodePort: 22000 + targetPort,
  });
  const [udp, sctp, tcp] = [entry("UDP", 8001), entry("SCTP", 8002), entry("TCP", 8003)];

  test.each([
    ["ip", 8003],
    ["instance", 30003],
  ])("gives an Ingress with %s targets the TCP entry", (type, port) => {
    const services = [service("web", { spec: { ports: [udp, sctp, tcp] } })];
    const [group] = desiredOf(
      translate([ingress("store", { annotations: { "target-type": type } })], { services }),
    ).targetGroups;
    expect(group.port).toBe(port);
    expect(group.binding.networking.ingress[0].ports).toEqual([{ protocol: "TCP", port }]);
  });

  test.each([
    [tcp, [udp, tcp]],
    [udp, [tcp, udp]],
  ])("gives a weighted NLB listener the entry of its own protocol, $protocol", (own, ports) => {
    const action = {
      type: "forward",
      forwardConfig: { baseServiceWeight: 1, targetGroups: [{ serviceName: "web", servicePort: 80, weight: 1 }] },
    };
    const annotations = { [`service.beta.kubernetes.io/actions.${own.protocol}-80`]: JSON.stringify(action) };
    const translation = translateService(balancedService("edge", { annotations, spec: { ports: [own] } }), {
      services: [service("web", { spec: { ports } })],
    });
    expect(desiredOf(translation).targetGroups.map(({ port }) => port)).toEqual([own.nodePort, own.nodePort]);
  });

  describe("on a TCP_UDP listener", () => {
    const joined = (type, ports, more?) => {
      const annotations = { "enable-tcp-udp-listener": "true", "nlb-target-type": type };
      return translateService(balancedService("dns", { annotations, spec: { ports } }), more);
    };
    const alike = [tcp, { ...tcp, name: "udp", protocol: "UDP" }];

    test.each([
      ["ip", /InvalidPort: .* target port 8003 for TCP and 8001 for UDP.* same targetPort/],
      ["instance", /InvalidPort: .* node port 30003 for TCP and 30001 for UDP.* same nodePort/],
    ])("is refused if the two lead to different ports of %s targets, unless it is live", (type, message) => {
      const rejected = joined(type, [tcp, udp]);
      expect([rejected.desired, told(rejected)]).toEqual([undefined, [expect.stringMatching(message)]]);
      const before = joined(type, alike);
      expect(desiredOf(joined(type, [tcp, udp], leftBy(before)))).toEqual(
        desiredOf(joined(type, alike, leftBy(before))),
      );
      expect(joined(type, [udp, tcp], leftBy(before)).desired).toBeUndefined();
    });

    test.each([
      ["instance", { nodePort: tcp.nodePort }],
      ["ip", { targetPort: "dns-udp" }],
      ["ip", { targetPort: tcp.targetPort }],
    ])("is served where %s targets may get both on one port: %j", (type, change) => {
      expect(told(joined(type, [tcp, { ...udp, ...change }]))).toEqual([]);
    });
  });
});

describe.each([[["IPv4", "IPv6"]], [["IPv6", "IPv4"]]])("a Service with the families %j", (ipFamilies) => {
  test.each([
    ["ipv4", "ipv4"],
    ["dualstack", "ipv6"],
  ])("is reached by an %s load balancer over %s", (type, family) => {
    const annotations = { "ip-address-type": type };
    const alb = translate([ingress("store", { annotations })], {
      services: [service("web", { spec: { ipFamilies } })],
    });
    const nlb = translateService(balancedService("mqtt", { annotations, spec: { ipFamilies } }));
    expect([alb, nlb].map((one) => desiredOf(one).targetGroups[0].ipAddressType)).toEqual([family, family]);
  });
});

describe("subnets in other kinds of zone", () => {
  const tags = { "kubernetes.io/role/internal-elb": "1" };
  const ordinary = [subnet("s8", "a", { tags }), subnet("s9", "b", { tags })];
  const local = subnet("s1", "lax", { tags });
  const wavelength = subnet("s2", "wl", { tags });
  // An Outpost has the zone of its parent.
  const outpost = subnet("s3", "a", { tags, isOutpost: true });
  const kinds = new Map([
    ["lax", "local-zone"],
    ["wl", "wavelength-zone"],
  ]);
  const among = (...subnets) => ({ facts: { subnets: () => subnets, zoneKinds: () => kinds } });
  const chosen = (translation) => desiredOf(translation).balancers[0].subnets.map(({ subnetId }) => subnetId);
  const params = { edge: { subnets: { tags: { "kubernetes.io/role/internal-elb": ["1"] } } } };

  describe.each([
    ["an Ingress", (more) => translate([ingress("store")], more)],
    [
      "a class's tags",
      (more) => translate([ingress("store", { spec: { ingressClassName: "edge" } })], { params, ...more }),
    ],
    ["a Service", (more) => translateService(balancedService("mqtt"), more)],
  ])("for %s", (_, translated) => {
    test.each([local, wavelength, outpost])("yield to ordinary ones: $id", (other) => {
      expect(chosen(translated(among(other, ...ordinary)))).toEqual(["s8", "s9"]);
    });

    test("are used when there is no ordinary one, and then kept", () => {
      const first = translated(among(local));
      expect(chosen(first)).toEqual(["s1"]);
      expect(chosen(translated({ ...leftBy(first), ...among(local, ...ordinary) }))).toEqual(["s1"]);
    });

    test("do not stand in for ordinary ones that are full", () => {
      const full = ordinary.map((one) => ({ ...one, freeAddresses: 1 }));
      expect(told(translated(among(local, ...full)))).toEqual([
        expect.stringContaining("s1 is of the kind local-zone"),
      ]);
    });
  });

  test("yield in discovery by route table", () => {
    const untagged = [local, outpost, ...ordinary].map((one) => ({ ...one, tags: {} }));
    expect(chosen(translate([ingress("store")], among(...untagged)))).toEqual(["s8", "s9"]);
  });

  test("do not keep a new ordinary zone from being added", () => {
    const left = leftBy(translate([ingress("store")], among(...ordinary)));
    const more = {
      ...among(local, ...ordinary, subnet("s7", "c", { tags })),
      settings: settingsWith({ "add-discovered-subnets": "true" }),
    };
    expect(chosen(translate([ingress("store")], { ...left, ...more }))).toEqual(["s7", "s8", "s9"]);
  });
});
