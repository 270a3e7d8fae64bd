import { describe, expect, test } from "vitest";
import type { ClassParamsSpec } from "../../../src/balancing/model/cluster-view.ts";
import {
  backendServices,
  deletionProtectionOf,
  desiredBindings,
  lintObject,
  trimIngress,
} from "../../../src/balancing/sources/index.ts";
import { stacksOfIngress } from "../../../src/balancing/sources/ingress/membership.ts";
import {
  balancedService,
  certificateArn,
  desiredOf,
  ingress,
  leftBy,
  path,
  served,
  service,
  settingsWith,
  told,
  translate,
  translateService,
  viewOf,
} from "../../support/sources.ts";

const ofClass = (ingressClassName: string | undefined, annotations = {}, name = "store") =>
  ingress(name, { annotations, spec: { ingressClassName } });
const annotated = (value: string) => ({ "kubernetes.io/ingress.class": value });
const nginx = { name: "nginx", controller: "k8s.io/ingress-nginx", isDefault: false };
const stacks = (object: ReturnType<typeof ingress>, cluster = {}, flags = {}) =>
  stacksOfIngress(object, viewOf({ classes: [nginx], ...cluster }), settingsWith(flags)).map(({ name }) => name);

describe("an Ingress is claimed", () => {
  test("by its class annotation alone, if it has one", () => {
    expect(stacks(ofClass("nginx", annotated("alb")))).toEqual(["shop/store"]);
    expect(stacks(ofClass("alb", annotated("nginx")))).toEqual([]);
    expect(stacks(ofClass("edge", annotated("alb")), { params: { edge: { group: { name: "g" } } } })).toEqual([
      "shop/store",
    ]);
  });

  test("by the controller of its class, or of the default class", () => {
    expect([stacks(ofClass("nginx")), stacks(ofClass("unknown")), stacks(ofClass(undefined))]).toEqual([[], [], []]);
    const classes = [{ name: "usual", controller: "ingress.k8s.aws/alb", isDefault: true }];
    expect(stacks(ofClass(undefined), { classes })).toEqual(["shop/store"]);
    expect(stacks(ofClass(undefined), {}, { "ingress-class": "" })).toEqual(["shop/store"]);
  });

  test("by a loose spelling only while no other controller serves it", () => {
    expect(desiredOf(translate([ofClass(undefined, annotated(" ALB"))])).balancers).toHaveLength(1);
    const translation = translate([{ ...ofClass(undefined, annotated("ALB")), addresses: [{ ip: "192.0.2.1" }] }]);
    expect(translation).toMatchObject({ desired: undefined, members: [], problems: [{ code: "ChangeHeld" }] });
  });

  test("for the group that it specifies, and the one that it is leaving", () => {
    expect(stacks(served(ofClass("alb", { "group.name": "new" }), "old"))).toEqual(["new", "old"]);
  });
});

describe("a served Ingress", () => {
  test("gives up its load balancer for another controller's class", () => {
    expect(translate([served(ofClass("nginx"))], { classes: [nginx] }).desired).toMatchObject({ balancers: [] });
  });

  test.each([
    ["unknown", /IngressClass "unknown" does not exist/],
    [undefined, /no longer a class/],
    ["dangling", /IngressClassParams "gone", which does not exist/],
    ["picky", /does not admit namespace shop/],
  ])("keeps it when the class is %s", (className, message) => {
    const parameters = { apiGroup: "elbv2.k8s.aws", kind: "IngressClassParams", name: "gone" };
    const translation = translate([served(ofClass(className))], {
      classes: [{ name: "dangling", controller: "ingress.k8s.aws/alb", isDefault: false, parameters }],
      params: { picky: { namespaceSelector: { matchLabels: { tier: "web" } } } },
    });
    expect([translation.desired, translation.members.length, ...told(translation)]).toEqual([
      undefined,
      1,
      expect.stringMatching(message),
    ]);
  });
});

describe("class parameters", () => {
  const pairs = (key: string, value: string) => [{ key, value }];

  test("win over annotations", () => {
    const edge: ClassParamsSpec = {
      namespaceSelector: { matchLabels: { tier: "web" } },
      group: { name: "forced" },
      loadBalancerName: "named",
      scheme: "internet-facing",
      ipAddressType: "dualstack",
      subnets: { ids: ["subnet-private-a", "subnet-public-b"] },
      inboundCIDRs: ["10.0.0.0/8"],
      PrefixListsIDs: ["pl-1"],
      certificateArn: [certificateArn("class")],
      sslPolicy: "Class",
      sslRedirectPort: "443",
      targetType: "ip",
      wafv2AclName: "class",
      tags: pairs("a", "class"),
      loadBalancerAttributes: pairs("x", "class"),
      listeners: [{ protocol: "HTTPS", port: 443, listenerAttributes: pairs("y", "class") }],
      minimumLoadBalancerCapacity: { capacityUnits: 200 },
      ipamConfiguration: { ipv4IPAMPoolId: "ipam-pool-class" },
    };
    const own = {
      "group.name": "own",
      scheme: "internal",
      tags: "a=own,b=own",
      "load-balancer-attributes": "x=own,z=own",
      "listener-attributes.HTTPS-443": "y=own",
      "listen-ports": '[{"HTTP":80},{"HTTPS":443}]',
      "minimum-load-balancer-capacity": "CapacityUnits=100",
      "inbound-cidrs": "0.0.0.0/0",
    };
    const services = [service("web", { annotations: { "target-type": "instance" } })];
    const translation = translate([ofClass("edge", own)], {
      params: { edge },
      services,
      namespaceLabels: { tier: "web" },
    });
    expect(desiredOf(translation)).toMatchObject({
      id: { name: "forced" },
      securityGroup: {
        inbound: [80, 443].flatMap((fromPort) => ["10.0.0.0/8", "pl-1"].map((source) => ({ fromPort, source }))),
      },
      targetGroups: [{ targetType: "ip", tags: { a: "class", b: "own" } }],
      balancers: [
        {
          name: "named",
          scheme: "internet-facing",
          ipAddressType: "dualstack",
          subnets: [{ subnetId: "subnet-private-a" }, { subnetId: "subnet-public-b" }],
          attributes: { x: "class", z: "own" },
          webAcl: "arn:webacl/class",
          capacityUnits: 200,
          ipamPool: "ipam-pool-class",
          listeners: [
            { defaultActions: [{ type: "redirect" }] },
            { certificates: [certificateArn("class")], sslPolicy: "Class", attributes: { y: "class" } },
          ],
        },
      ],
    });
    expect(translation.consulted.map(({ kind }) => kind)).toEqual(["IngressClassParams", "Service"]);
  });

  test("select subnets by tags", () => {
    const params = { edge: { subnets: { tags: { Name: ["pub*"] } } } };
    expect(desiredOf(translate([ofClass("edge")], { params })).balancers[0]?.subnets).toEqual([
      { subnetId: "subnet-public-a" },
      { subnetId: "subnet-public-b" },
    ]);
  });

  test("of the first member settle a dispute over an attribute", () => {
    const member = (name: string, className: string) =>
      ofClass(className, { "group.name": "g", "load-balancer-attributes": `x=${name}` }, name);
    const params = { edge: { loadBalancerAttributes: pairs("x", "class") } };
    const settled = translate([member("a", "edge"), member("b", "alb")], { params });
    expect([desiredOf(settled).balancers[0]?.attributes, settled.problems]).toEqual([{ x: "class" }, []]);
    expect(told(translate([member("a", "alb"), member("b", "edge")], { params }))).toEqual([
      expect.stringMatching(/^b GroupConflict: .*x in load-balancer-attributes/),
    ]);
  });

  test("that are invalid are named", () => {
    const translation = translate([ofClass("edge")], { params: { edge: { sslRedirectPort: "https" } } });
    expect(told(translation)).toEqual([
      expect.stringContaining('spec.sslRedirectPort of IngressClassParams edge: "https"'),
    ]);
  });
});

describe("a disabled annotation", () => {
  const settings = settingsWith({
    "disable-ingress-class-annotation": "true",
    "disable-ingress-group-name-annotation": "true",
  });
  const refusal = { desired: undefined, problems: [{ code: "ForbiddenAnnotation" }] };

  test.each([annotated("alb"), { "group.name": "g" }])(
    "%j is refused on a new Ingress, and supported on a served one",
    (annotations) => {
      const object = ofClass("alb", annotations);
      expect(translate([object], { settings })).toMatchObject({ ...refusal, members: [] });
      const stack = "group.name" in annotations ? "g" : undefined;
      expect(translate([served(object, stack)], { settings }).valid.size).toBe(1);
    },
  );

  test("cannot move an Ingress to another group, or out from under its class", () => {
    const moving = served(ofClass("alb", { "group.name": "new" }), "old");
    expect(stacksOfIngress(moving, viewOf(), settings)).toEqual([{ source: "ingress", name: "old" }]);
    expect(translate([moving], { settings })).toMatchObject(refusal);
    const past = leftBy(translate([ofClass("alb")]));
    expect(translate([served(ofClass("alb", annotated("alb")))], { settings, ...past })).toMatchObject(refusal);
  });
});

describe("without AWS", () => {
  const [view, settings] = [viewOf(), settingsWith()];
  const split =
    '{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"api","servicePort":80,"weight":1}]}}';
  const store = ingress("store", {
    annotations: {
      "actions.split": split,
      "target-type": "ip",
      "listen-ports": '[{"HTTPS":443}]',
      "security-groups": "x",
    },
    paths: [path("/a", "web:http"), path("/b", "split:use-annotation"), path("/c", "gone:80")],
  });
  const mqtt = balancedService("mqtt", { annotations: { "service.beta.kubernetes.io/actions.TCP-80": split } });

  test("the bindings that an object will get are known", () => {
    for (const [object, translation] of [
      [store, translate([store])],
      [mqtt, translateService(mqtt)],
    ] as const) {
      const made = desiredOf(translation).targetGroups.map(({ name, targetType, protocol, binding, owner }) => ({
        namespace: "shop",
        name,
        targetType,
        protocol,
        serviceRef: binding?.serviceRef,
        owner,
      }));
      expect(made).toHaveLength(2);
      expect(desiredBindings(object, view, settings)).toEqual(made);
    }
    expect(desiredBindings(ofClass("alb", { scheme: "?" }), view, settings)).toEqual([]);
    expect(desiredBindings(service("web"), view, settings)).toEqual([]);
  });

  test("its backends are known, absent ones too", () => {
    expect([backendServices(store), backendServices(mqtt)]).toEqual([
      ["shop/web", "shop/api", "shop/gone"],
      ["shop/api"],
    ]);
  });

  test("its own faults are found, if it is ours", () => {
    const codes = (object: Parameters<typeof lintObject>[0]) =>
      lintObject(object, view, settings).map(({ code }) => code);
    expect([codes(store), codes(ofClass("unknown", { scheme: "?" }))]).toEqual([[], []]);
    expect(codes(ofClass("alb", { tgas: "a=b", scheme: "?" }))).toEqual(["UnknownAnnotation", "InvalidAnnotation"]);
    expect(codes(balancedService("mqtt", { annotations: { scheme: "?" } }))).toEqual(["InvalidAnnotation"]);
  });

  test("what it says of deletion protection is known, even while it is being deleted", () => {
    const saying = (value: string) => ({
      ...ofClass("edge", { "load-balancer-attributes": `deletion_protection.enabled=${value}` }),
      isDeleting: true,
    });
    expect(["False", "true", "?"].map((value) => deletionProtectionOf(saying(value), view))).toEqual([
      false,
      true,
      undefined,
    ]);
    const params = { edge: { loadBalancerAttributes: [{ key: "deletion_protection.enabled", value: "true" }] } };
    expect(deletionProtectionOf(saying("false"), viewOf({ params }))).toBe(true);
    expect(
      deletionProtectionOf(
        balancedService("mqtt", { annotations: { attributes: "deletion_protection.enabled=false" } }),
        view,
      ),
    ).toBe(false);
  });
});

test("an unrelated edit leaves a trimmed Ingress as it was", () => {
  const plain = {
    metadata: { name: "a", annotations: { "ballast/paused": "true" } },
    spec: { tls: [{ hosts: ["a"] }] },
  };
  const annotations = {
    "ballast/paused": "true",
    "nginx.ingress.kubernetes.io/x": "1",
    "alb.ingress.kubernetes.io/dry-run-plan": "{}",
  };
  const edited = {
    metadata: { name: "a", labels: { a: "b" }, generation: 9, annotations },
    spec: { tls: [{ hosts: ["a"] }] },
  };
  expect(trimIngress(edited)).toEqual(trimIngress(plain));
  expect(trimIngress(edited).annotations).toEqual({ "ballast/paused": "true" });
});
