import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { emptyLiveStack } from "../../../../src/balancing/model/live.ts";
import { contextOf } from "../../../../src/balancing/sources/context.ts";
import { configurationOf, targetGroupOf } from "../../../../src/balancing/sources/gateway/config/index.ts";
import {
  type Configured,
  configured,
  groupConfiguration,
  login,
  oidcLogin,
  onPort,
  pairs,
} from "../../../support/gateway-configurations.ts";
import { gateway, gatewayViewOf, manifest, route, rule, to, translateGateway } from "../../../support/gateways.ts";
import { desiredOf, factsWith, leftBy, liveOf, service, settingsWith, told } from "../../../support/sources.ts";

const balancerOf = (options: Configured) => desiredOf(configured(options)).balancers[0];
const groupOf = (options: Configured) => desiredOf(configured(options)).targetGroups[0];
const sourcesOf = (translation) => desiredOf(translation).securityGroup.inbound.map(({ source }) => source);
const subjectsOf = ({ problems }, code: string) =>
  problems.filter((one) => one.code === code).map(({ subject }) => subject.kind);
/** As upstream leaves it: live, and with no record. */
const found = (options: Configured) => ({ live: liveOf(desiredOf(configured(options))) });
const web = (spec: object) => ({ services: [service("web", { spec })] });
const clusterIp = web({ type: "ClusterIP", ports: [{ port: 80, targetPort: 8080 }] });

describe("names", () => {
  test("of the load balancer and its security group are upstream's", () => {
    const named = (key: string, uid: string, object) => {
      const [namespace, name] = key.split("/");
      return { ...object, metadata: { namespace, name, uid } };
    };
    const edge = named("infra/edge", "11111111-2222-3333-4444-555555555555", gateway("alb"));
    const stack = desiredOf(translateGateway([edge], { settings: settingsWith({}, {}, "prod") }));
    expect([stack.balancers[0].name, stack.securityGroup.name]).toEqual([
      "k8s-infra-edge-a5ffa623ab",
      "k8s-infra-edge-3f66fd9858",
    ]);
  });

  // Upstream's vector pairs an HTTPRoute with TCP, which no listener does, so the request is made directly.
  test("of target groups are upstream's", () => {
    const metadata = (name: string) => ({ namespace: "my-ns", name });
    const view = { gateways: gatewayViewOf([]) };
    const input = { facts: factsWith(), live: emptyLiveStack, lastGood: {} };
    const context = contextOf({}, view, settingsWith({ "default-target-type": "ip" }, {}, "foo"), input);
    const configuration = configurationOf({ ...metadata("my-gw"), spec: {} }, { spec: {} }, {}, context);
    const backend = {
      kind: "Service",
      service: service("", { metadata: metadata("my-svc") }),
      port: { port: 80, targetPort: 80 },
    };
    const request = {
      configuration,
      route: { kind: "HTTPRoute", ...metadata("my-route") },
      backend,
      listenerProtocol: "TCP",
    };
    expect(targetGroupOf(request, context)).toMatchObject({
      name: "k8s-myns-myroute-27d98b9190",
      resourceId: "my-ns/my-gw:my-ns-my-route:HTTPRoute-my-ns-my-svc:80",
    });
  });

  test("differ for two routes, though a configuration states one for both", () => {
    const routes = [route("first"), route("second", [rule("/second")])];
    expect(
      desiredOf(configured({ routes, group: { targetGroupName: "web" } })).targetGroups.map(({ name }) => name),
    ).toEqual(["web", expect.stringMatching(/^k8s-shop-second-/)]);
  });

  test("differ for two named ports of one Service", () => {
    const ports = [
      { port: 80, targetPort: "http" },
      { port: 81, targetPort: "admin" },
    ];
    const routes = [route("front", [rule("/"), rule("/admin", { backendRefs: [to("web", { port: 81 })] })])];
    const [first, second] = desiredOf(
      configured({ ...web({ ports }), routes, group: { targetType: "ip" } }),
    ).targetGroups;
    expect([first.port, second.port]).toEqual([1, 1]);
    expect(first.name).not.toBe(second.name);
  });

  test("fit in a tag, and stay apart, however long the routes' names are", () => {
    const routes = ["a", "b"].map((last) => route(`${"r".repeat(252)}${last}`, [rule(`/${last}`)]));
    const ids = desiredOf(configured({ routes })).targetGroups.map(({ resourceId }) => resourceId);
    expect([new Set(ids).size, ids.map(({ length }) => length)]).toEqual([2, [256, 256]]);
  });
});

describe("merging", () => {
  const side = (owner: string, rest: object) => ({
    tags: { owner, [owner]: "yes" },
    loadBalancerAttributes: pairs({ "access_logs.s3.prefix": owner, [`${owner}.key`]: "yes" }),
    loadBalancerName: owner,
    defaultTargetGroupConfiguration: { name: "defaults" },
    ...rest,
  });
  const defaults = (key: string, owner: string, rest: object) =>
    groupConfiguration(
      key,
      { tags: { owner }, ...rest },
      {
        routeConfigurations: [
          { routeIdentifier: { kind: "HTTPRoute" }, targetGroupProps: { tags: { [owner]: "route" } } },
        ],
      },
    );

  test.each([
    [undefined, "class", "ELBSecurityPolicy-2016-08"],
    ["prefer-gateway-class", "class", "ELBSecurityPolicy-2016-08"],
    ["prefer-gateway", "gateway", "strict"],
  ])("under the mode %s, the %s wins field by field", (mergingMode, winner, sslPolicy) => {
    const translation = configured({
      listeners: ["HTTPS:443"],
      ofClass: side("class", { mergingMode, scheme: "internet-facing", ...onPort("HTTPS:443") }),
      own: side("gateway", {
        mergingMode: "prefer-gateway",
        ipAddressType: "dualstack",
        ...onPort("HTTPS:443", { sslPolicy: "strict" }),
      }),
      group: { healthCheckConfig: { healthCheckPath: "/ready" } },
      more: [
        defaults("infra/defaults", "class", { targetType: "ip" }),
        defaults("defaults", "gateway", { healthCheckConfig: { healthCheckInterval: 99 } }),
      ],
    });
    const { balancers, targetGroups } = desiredOf(translation);
    const ofOwn = translation.problems.filter(({ subject }) => subject.kind === "LoadBalancerConfiguration");
    expect(ofOwn.map(({ evidence }) => evidence.split(" ")[0])).toEqual(
      winner === "class" ? ["spec.loadBalancerName", "spec.listenerConfigurations[0].protocolPort"] : [],
    );
    expect(balancers[0]).toMatchObject({
      name: winner,
      scheme: "internet-facing",
      ipAddressType: "dualstack",
      tags: { owner: winner, class: "yes", gateway: "yes" },
      attributes: { "access_logs.s3.prefix": winner, "class.key": "yes", "gateway.key": "yes" },
      listeners: [{ sslPolicy }],
    });
    expect(targetGroups[0]).toMatchObject({ targetType: "ip", healthCheck: { path: "/ready", intervalSeconds: 15 } });
    expect(targetGroups[0].tags).toEqual({ owner: winner, [winner]: "route" });
  });

  test("a route gets the one entry that names it most exactly", () => {
    const identifiers = [{}, { namespace: "other" }, { namespace: "shop" }, { namespace: "shop", name: "front" }];
    const chosen = (count: number) => {
      const routeConfigurations = identifiers.slice(0, count).map((identifier, index) => ({
        routeIdentifier: { kind: "HTTPRoute", ...identifier },
        targetGroupProps: { tags: { [index]: "" } },
      }));
      const more = [groupConfiguration("web", {}, { targetReference: { name: "web" }, routeConfigurations })];
      return Object.keys(groupOf({ more }).tags);
    };
    expect([0, 1, 2, 3, 4].map(chosen)).toEqual([[], ["0"], ["0"], ["2"], ["3"]]);
  });
});

describe("a configuration that is missing or invalid", () => {
  const office = { sourceRanges: ["192.0.2.0/24"] };

  test.each<[string, Configured]>([
    ["deleted", { reference: {} }],
    ["of a kind that cannot be listed", { reference: {}, unread: ["LoadBalancerConfiguration"] }],
    ["with an unreadable range", { own: { sourceRanges: ["192.0.2.0/24", "office"] } }],
    ["with an emptied list of ranges", { own: { sourceRanges: [] } }],
    ["with a misspelt scheme", { own: { ...office, scheme: "public" } }],
    ["that asks for QUIC", { own: { listenerConfigurations: [{ protocolPort: "HTTP:80", quicEnabled: true }] } }],
  ])("changes nothing when %s", (_title, options) => {
    const translation = configured({ ...options, ...leftBy(configured({ own: office })) });
    expect([translation.desired, translation.allowedSources]).toEqual([undefined, undefined]);
    expect(translation.problems.map(({ subject }) => subject.kind)).toContain("Gateway");
  });

  test("is reported on the object that has the field, and its narrower ranges still apply", () => {
    const translation = configured({ own: office, ofClass: { tags: { "aws:team": "a" } }, ...found({}) });
    expect(translation.problems.map(({ subject }) => subject.name).sort()).toEqual(["edge", "shared"]);
    expect(translation.allowedSources).toEqual(office.sourceRanges);
  });

  test("of one backend or one rule holds up no other route", () => {
    const routes = [route("front"), route("other", [rule("/api", { backendRefs: [to("api")] })])];
    const translation = configured({ routes, group: { healthCheckConfig: { healthCheckTimeout: 30 } } });
    expect([...translation.valid]).toEqual(["shop/edge", "HTTPRoute shop/other"]);
    expect(subjectsOf(translation, "InvalidConfiguration").sort()).toEqual(["HTTPRoute", "TargetGroupConfiguration"]);
  });

  test("that cannot be listed leaves a configured target group as it is, and a plain one served", () => {
    const unread = ["TargetGroupConfiguration"];
    const before = found({ group: { healthCheckConfig: { healthCheckPath: "/ready" } } });
    expect(subjectsOf(configured({ unread, ...before }), "FactUnreadable")).toEqual(["HTTPRoute"]);
    expect(told(configured({ unread, ...found({}) }))).toEqual([]);
  });

  test("that cannot be listed stops only the routes that may have had one", () => {
    const unread = ["TargetGroupConfiguration"];
    const group = { healthCheckConfig: { matcher: { httpCode: "200" } } };
    const [plain, shaped] = [leftBy(configured({})), leftBy(configured({ group }))];
    const refused = (before) => subjectsOf(configured({ unread, ...before }), "FactUnreadable");
    expect([found({ group }), shaped, { ...shaped, lastGood: plain.lastGood }].map(refused)).toEqual([
      ["HTTPRoute"],
      ["HTTPRoute"],
      [],
    ]);
  });

  test("is answered with a problem, whatever a manifest holds in a field", () => {
    const anything = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom([null], [{}], [[]], { name: 1 }));
    const fields = {
      own: "mergingMode loadBalancerName scheme ipAddressType loadBalancerSubnets loadBalancerSubnetsSelector listenerConfigurations securityGroups securityGroupPrefixes sourceRanges loadBalancerAttributes tags enableICMP minimumLoadBalancerCapacity wafV2 shieldConfiguration defaultTargetGroupConfiguration",
      group:
        "targetGroupName healthCheckConfig nodeSelector targetGroupAttributes targetType protocol targetControlPort tags",
      ofRule: "actions conditions tags",
    };
    const places = Object.entries(fields).flatMap(([holder, names]) => names.split(" ").map((name) => [holder, name]));
    fc.assert(
      fc.property(fc.constantFrom(...places), anything, ([holder, name], value) => {
        const { desired, valid, problems } = configured({ [holder]: { [name]: value } });
        expect((desired !== undefined && valid.size === 2) || problems.length > 0).toBe(true);
      }),
      { seed: 1, numRuns: 400 },
    );
  });
});

describe("prefix lists without ranges", () => {
  const lists = { securityGroupPrefixes: ["pl-1"] };
  const both = { own: { ...lists, sourceRanges: ["0.0.0.0/0"] } };

  test("are all that a new load balancer admits", () => {
    expect(sourcesOf(configured({ own: lists }))).toEqual(["pl-1"]);
  });

  test("stay beside everyone where upstream left them so, on every reconcile", () => {
    const first = configured({ own: lists, ...found(both) });
    for (const translation of [first, configured({ own: lists, ...leftBy(first) })]) {
      expect(sourcesOf(translation)).toEqual(["0.0.0.0/0", "pl-1"]);
      expect(subjectsOf(translation, "ChangeHeld")).toEqual(["LoadBalancerConfiguration", "Gateway"]);
    }
  });

  test("close an open load balancer when they are added, though a crash came between the two writes", () => {
    const { lastGood } = configured({});
    expect(sourcesOf(configured({ own: lists, ...found(both), lastGood }))).toEqual(["pl-1"]);
  });
});

describe("add-ons", () => {
  const applied = Object.fromEntries(
    ["wafv2", "shield", "provisionedcapacity"].map((name) => [`gateway.k8s.aws.addon.${name}`, "true"]),
  );
  const addOnsOf = (options: Configured) => {
    const { webAcl, shield, capacityUnits } = balancerOf(options);
    return [webAcl, shield, capacityUnits];
  };

  test("that are absent are undone only if they were applied", () => {
    expect(addOnsOf({})).toEqual([undefined, undefined, undefined]);
    expect(addOnsOf({ metadata: { annotations: applied } })).toEqual(["none", false, 0]);
  });

  test("keep a web ACL whose field has become empty", () => {
    expect(addOnsOf({ own: { wafV2: { webACL: "" } }, metadata: { annotations: applied } })[0]).toBeUndefined();
  });

  test("reserve the capacity that upstream lost only for a new load balancer", () => {
    const merged = { ofClass: {}, own: { minimumLoadBalancerCapacity: { capacityUnits: 200 } } };
    expect([addOnsOf(merged)[2], addOnsOf({ ...merged, ...found({}) })[2]]).toEqual([200, undefined]);
  });
});

test("under upstream's class, an ALB gets a listener with the port's first route, and keeps it", () => {
  const portsOf = (options: Configured) => balancerOf({ routes: [], ...options }).listeners.map(({ port }) => port);
  expect([portsOf({}), portsOf(found({})), portsOf({ type: "ballast" })]).toEqual([[], [80], [80]]);
});

test("a slip in a protocolPort does not weaken the port's TLS policy", () => {
  const listening = (protocolPort: string) => ({
    listeners: ["HTTPS:443:a.example.com"],
    own: onPort(protocolPort, { sslPolicy: "strict" }),
  });
  const before = found(listening("HTTPS:443"));
  expect(balancerOf({ ...listening("HTTPS:433"), ...before }).listeners[0].sslPolicy).toBe("strict");
  expect(balancerOf({ ...listening("HTTPS:443"), own: {}, ...before }).listeners[0].sslPolicy).toBe(
    "ELBSecurityPolicy-2016-08",
  );
});

test("a class's settings for other ports and the other type are no mistake", () => {
  expect(told(configured({ ofClass: { ...onPort("HTTPS:443"), disableSecurityGroup: true } }))).toEqual([]);
});

describe("a login on an HTTP listener", () => {
  const bothPorts = { listeners: ["HTTP:80", "HTTPS:443"], own: onPort("HTTPS:443") };
  const guarded = { ofRule: { actions: [login] } };
  const actionsOf = (translation) =>
    desiredOf(translation).balancers[0].listeners.map(({ rules }) =>
      rules[0].actions.map((one) => one.statusCode ?? one.type),
    );

  test("is never skipped by a new rule", () => {
    expect(actionsOf(configured({ ...bothPorts, ...guarded }))).toEqual([
      ["HTTP_301"],
      ["authenticate-cognito", "forward"],
    ]);
    expect(actionsOf(configured(guarded))).toEqual([["500"]]);
  });

  test("stays skipped, and is reported, where upstream skipped it", () => {
    const first = configured({ ...guarded, ...found({}) });
    for (const translation of [first, configured({ ...guarded, ...leftBy(first) })])
      expect([actionsOf(translation), subjectsOf(translation, "AuthenticationSkipped")]).toEqual([
        [["forward"]],
        ["HTTPRoute"],
      ]);
  });

  test("stays skipped for a route that was refused at the takeover", () => {
    const refused = configured({ ...guarded, ...found({}), rejected: new Set(["HTTPRoute shop/front"]) });
    expect(Object.keys(refused.lastGood)).toContain("HTTPRoute shop/front");
    expect(actionsOf(configured({ ...guarded, ...found({}), lastGood: refused.lastGood }))).toEqual([["forward"]]);
  });

  test("closes the port when it is added to a route that Ballast serves", () => {
    expect(actionsOf(configured({ ...guarded, ...leftBy(configured({})) }))).toEqual([["500"]]);
    expect(actionsOf(configured({ ...bothPorts, ...guarded, ...found(bothPorts) }))[0]).toEqual(["HTTP_301"]);
  });

  test("is not skipped by a route that replaces an open one", () => {
    expect(actionsOf(configured({ ...guarded, ...found({ routes: [route("former")] }) }))).toEqual([["500"]]);
  });

  test("keeps its secret out of the desired stack's JSON", () => {
    const desired = JSON.stringify(desiredOf(configured({ ...bothPorts, ofRule: { actions: [oidcLogin("idp")] } })));
    expect([desired.includes('"clientId":"client"'), desired.includes("hunter2")]).toEqual([true, false]);
  });
});

describe("targets", () => {
  test("are pods under ballast/gateway where there are no node ports, and stay so when there are", () => {
    const before = configured({ type: "ballast", ...clusterIp });
    expect(desiredOf(before).targetGroups[0]).toMatchObject({ targetType: "ip", targetTypeIsStated: true });
    expect([
      groupOf({ type: "ballast", ...leftBy(before) }).targetType,
      groupOf({ type: "ballast" }).targetType,
    ]).toEqual(["ip", "instance"]);
  });

  test("of a dual-stack Service are IPv4 behind an IPv4 load balancer", () => {
    const dualStack = web({ ipFamilies: ["IPv4", "IPv6"] });
    expect([
      groupOf(dualStack).ipAddressType,
      groupOf({ ...dualStack, own: { ipAddressType: "dualstack" } }).ipAddressType,
    ]).toEqual(["ipv4", "ipv6"]);
  });

  test.each([
    ["nlb", "Passthrough", "TCP"],
    ["nlb", "Terminate", "TLS"],
    ["ballast", "Terminate", "TCP"],
  ])("of a TLSRoute under the class %s, in the mode %s, get %s", (type, mode, protocol) => {
    const listeners = [{ name: "tls", protocol: "TLS", port: 443, tls: { mode } }];
    const routes = [route("front", [rule()], { kind: "TLSRoute" })];
    expect(groupOf({ type, listeners, routes, own: onPort("TLS:443") }).protocol).toBe(protocol);
  });

  test("behind TCP_UDP are open to both, beside a port for health checks", () => {
    const { binding } = groupOf({
      type: "nlb",
      listeners: ["TCP:80", "UDP:80"],
      group: { targetType: "ip", healthCheckConfig: { healthCheckPort: "9" } },
    });
    expect(binding.networking.ingress.flatMap(({ ports }) => ports.map(Object.values))).toEqual([
      ["UDP", 8080],
      ["TCP", 8080],
      ["TCP", 9],
    ]);
  });

  test("of a NodePort Service with local traffic are checked on the node port, since kube-proxy has no other", () => {
    expect(groupOf({ type: "nlb", ...web({ externalTrafficPolicy: "Local" }) }).healthCheck).toMatchObject({
      protocol: "TCP",
      port: "traffic-port",
    });
  });

  test("take the oldest of two configurations for their Service", () => {
    const more = [
      manifest("TargetGroupConfiguration", "a-later", {
        targetReference: { name: "web" },
        defaultConfiguration: { targetType: "instance" },
      }),
    ];
    expect(groupOf({ group: { targetType: "ip" }, more }).targetType).toBe("ip");
  });
});
