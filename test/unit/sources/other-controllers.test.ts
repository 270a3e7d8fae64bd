// What public charts write for the cloud provider, other clouds and other Ingress controllers.
import { expect, test } from "vitest";
import { lintObject } from "../../../src/balancing/sources/index.ts";
import { healthOf } from "../../../src/balancing/stacks/decide/health.ts";
import {
  balancedService,
  certificateArn,
  desiredOf,
  ingress,
  leftBy,
  path,
  served,
  settingsWith,
  told,
  translate,
  translateService,
  viewOf,
} from "../../support/sources.ts";

const edge = (annotations = {}) => balancedService("edge", { annotations });
const tls = { "ssl-cert": certificateArn("edge") };

const ofCloudProvider = {
  "connection-idle-timeout": "3600",
  "connection-draining-enabled": "true",
  "connection-draining-timeout": "60",
  "access-log-emit-interval": "5",
  "extra-security-groups": "sg-1",
};
const ofOthers = {
  "service.beta.kubernetes.io/azure-load-balancer-internal": "true",
  "service.beta.kubernetes.io/oci-load-balancer-internal": "true",
  "service.beta.kubernetes.io/do-loadbalancer-name": "edge",
  "service.beta.kubernetes.io/external-traffic": "OnlyLocal",
  "service.alpha.kubernetes.io/tolerate-unready-endpoints": "true",
  "nginx.ingress.kubernetes.io/ssl-redirect": "true",
  "ingress.kubernetes.io/ssl-redirect": "true",
  "appgw.ingress.kubernetes.io/backend-protocol": "https",
  "traefik.ingress.kubernetes.io/router.tls": "true",
  "external-dns.alpha.kubernetes.io/hostname": "edge.example.com",
};

test.each(Object.entries({ ...ofCloudProvider, ...ofOthers }))(
  "%s changes nothing, and is no problem",
  (key, value) => {
    const translation = translateService(edge({ [key]: value }));
    expect([told(translation), translation.desired]).toEqual([[], desiredOf(translateService(edge()))]);
  },
);

test("other controllers' annotations are no problem on an Ingress", () => {
  const translation = translate([ingress("web", { annotations: ofOthers })]);
  expect([told(translation), translation.desired]).toEqual([[], desiredOf(translate([ingress("web")]))]);
});

test("whoever applies the idle timeout is told what sets it", () => {
  expect(told({ problems: lintObject(edge({ "connection-idle-timeout": "60" }), viewOf(), settingsWith()) })).toEqual([
    expect.stringMatching(/idle-timeout has no effect.* set tcp.idle_timeout.seconds in /),
  ]);
});

test.each([
  [{ internal: "0.0.0.0/0" }, { internal: "true" }],
  [{ ...tls, "ssl-ports": "*" }, tls],
  [{ ...tls, "backend-protocol": "*" }, tls],
])("%j is read as the cloud provider reads it", (given, meant) => {
  const translation = translateService(edge(given));
  expect([told(translation), translation.desired]).toEqual([[], desiredOf(translateService(edge(meant)))]);
});

test("a narrower range in place of true is refused, since it would restrict nothing", () => {
  expect(told(translateService(edge({ internal: "10.0.0.0/8" })))).toEqual([expect.stringMatching(/InvalidAnn/)]);
});

test("a backend protocol that upstream took for TCP fails a new Service, and not one that it serves", () => {
  const [asUpstreamReads, odd] = [translateService(edge(tls)), edge({ ...tls, "backend-protocol": "grpc" })];
  const taken = translateService(odd, leftBy(asUpstreamReads));
  expect([healthOf(taken.problems)?.level, taken.desired]).toEqual(["Warning", desiredOf(asUpstreamReads)]);
  expect(healthOf(translateService(odd).problems)?.level).toBe("Failed");
});

test("to want no WAF Classic asks for no missing feature", () => {
  expect(told(translate([ingress("web", { annotations: { "waf-acl-id": "none" } })]))).toEqual([]);
});

test("a prefix that ends in /* is that prefix, so a chart's extra path redirects to HTTPS", () => {
  const annotations = {
    "listen-ports": '[{"HTTP": 80}, {"HTTPS": 443}]',
    "certificate-arn": certificateArn("web"),
    "actions.secure":
      '{"type": "redirect", "redirectConfig": {"protocol": "HTTPS", "port": "443", "statusCode": "HTTP_301"}}',
  };
  const withEnding = (end) =>
    translate([ingress("web", { annotations, paths: [path(`/${end}`, "secure:use-annotation"), path("/")] })]);
  const translation = withEnding("*");
  const actions = desiredOf(translation).balancers[0].listeners.map(({ rules }) =>
    rules.map((rule) => rule.actions[0].type),
  );
  expect([told(translation), actions]).toEqual([[], [["redirect"], ["forward"]]]);
  expect(translation.desired).toEqual(withEnding("").desired);
});

test.each([
  ["TCP", "UDP"],
  ["UDP", "TCP"],
])("of %s and %s on one port, the first is served, as by upstream", (...protocols) => {
  const ports = protocols.map((protocol) => ({ name: protocol.toLowerCase(), protocol, port: 443, nodePort: 30443 }));
  const translation = translateService(balancedService("edge", { spec: { ports } }));
  expect(desiredOf(translation).balancers[0].listeners).toMatchObject([{ protocol: protocols[0], port: 443 }]);
  expect(healthOf(translation.problems)).toEqual({
    level: "Warning",
    reason: expect.stringMatching(/enable-tcp-udp-listener/),
  });
});

test("the older redirect action is no problem beside ssl-redirect, and is one where nothing redirects", () => {
  const older = {
    "listen-ports": '[{"HTTP": 80}, {"HTTPS": 443}]',
    "certificate-arn": certificateArn("web"),
    "actions.ssl-redirect": '{"type": "redirect", "redirectConfig": {"protocol": "HTTPS", "statusCode": "HTTP_301"}}',
  };
  const said = (annotations) => told(translate([ingress("web", { annotations })]));
  expect([said({ ...older, "ssl-redirect": "443" }), said(older)]).toEqual([
    [],
    [expect.stringMatching(/Ineffective/)],
  ]);
});

test("aws-load-balancer-external gives an internal load balancer, and says so", () => {
  expect(told(translateService(edge({ external: "true" })))).toEqual([
    expect.stringMatching(/SchemeDefaulted.*external has no/),
  ]);
});

test.each([
  [{ internal: "false" }, { internal: "0.0.0.0/0" }],
  [{}, { ...tls, "ssl-ports": "*" }],
  [
    { ...tls, "backend-protocol": "ssl" },
    { ...tls, "backend-protocol": "*" },
  ],
])("a load balancer made from %j is not changed by %j, but one made from that is kept", (before, after) => {
  const held = translateService(edge(after), leftBy(translateService(edge(before))));
  expect([held.desired, told(held)]).toEqual([undefined, [expect.stringContaining("ChangeHeld")]]);
  expect(told(translateService(edge(after), leftBy(translateService(edge(after)))))).toEqual([]);
});

test("a live TCP_UDP listener outlasts the loss of its annotation, but not false", () => {
  const ports = ["TCP", "UDP"].map((protocol) => ({
    name: protocol.toLowerCase(),
    protocol,
    port: 53,
    nodePort: 30053,
  }));
  const dns = (annotations) => balancedService("dns", { annotations, spec: { ports } });
  const before = leftBy(translateService(dns({ "enable-tcp-udp-listener": "true" })));
  const outcome = (annotations) => {
    const translation = translateService(dns(annotations), before);
    return [desiredOf(translation).balancers[0].listeners[0].protocol, healthOf(translation.problems)?.level];
  };
  expect(outcome({})).toEqual(["TCP_UDP", "Held"]);
  expect(outcome({ "enable-tcp-udp-listener": "false" })).toEqual(["TCP", undefined]);
});

test("a prefix that ends in /* opens nothing on a load balancer in use, and is kept where it was applied", () => {
  const after = (first, live = (all) => all) => {
    const before = leftBy(translate([ingress("web", { paths: [path(first)] })]));
    const addresses = [{ hostname: before.live.balancers[0].dnsName }];
    const published = { ...served(ingress("web", { paths: [path("/*")] })), addresses };
    return told(translate([published], { ...before, live: live(before.live) }));
  };
  const withoutRules = (live) => ({ ...live, balancers: live.balancers.map((one) => ({ ...one, listeners: [] })) });
  expect(after("/api")).toEqual([expect.stringMatching(/ChangeHeld.*write the path as "\/"/)]);
  expect([after("/*"), after("/*", withoutRules)]).toEqual([[], []]);
});

test("/api/* does not get ahead of /api", () => {
  const annotations = { "actions.deny": '{"type": "fixed-response", "fixedResponseConfig": {"statusCode": "403"}}' };
  const paths = [path("/api", "deny:use-annotation"), path("/api/*")];
  const [first] = desiredOf(translate([ingress("web", { annotations, paths })])).balancers[0].listeners[0].rules;
  expect(first.actions[0].type).toBe("fixed-response");
});
