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
  external: "true",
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
