// Remedies about what Gateway API objects refer to, and about routes that are paused or over a quota.
import { expect, test } from "vitest";
import { classWrite } from "../../../../src/balancing/sources/gateway/status/classes.ts";
import {
  gateway,
  gatewayViewOf,
  listener,
  manifest,
  route,
  rule,
  to,
  translateGateway,
} from "../../../support/gateways.ts";
import { desiredOf, leftBy, settingsWith, viewOf } from "../../../support/sources.ts";
import { translationRemedy } from "../translations.ts";

const programmed = (name: string, metadata = {}) => ({
  ...manifest("Gateway", name, { gatewayClassName: "alb", listeners: [listener("HTTP:80")] }, metadata),
  status: {
    conditions: [{ type: "Programmed", status: "True", message: `arn:aws:elb:eu:1:loadbalancer/app/${name}/1` }],
  },
});
const fronting = (name: string) =>
  translateGateway([
    gateway("nlb", ["TCP:80"]),
    route("site", [{ backendRefs: [to(name, { kind: "Gateway" })] }], { kind: "TCPRoute" }),
    programmed("old", { deletionTimestamp: "2020-01-02T00:00:00Z" }),
    programmed("new"),
  ]);
translationRemedy("BackendNotFound", "a Gateway that is being deleted", {
  cause: () => fronting("old"),
  says: /Gateway shop\/old is being deleted\..* Name another backend\./,
  follow: () => fronting("new"),
  gives: "app/new",
});

const serving = (path: string, annotations = {}) => [
  gateway("ballast"),
  manifest("HTTPRoute", "site", route("site", [rule(path)]).spec, { annotations }),
];
const edited = (annotations) =>
  translateGateway(serving("/new", annotations), leftBy(translateGateway(serving("/old"))));
const paused = { "ballast/paused": "true" };
translationRemedy("Paused", "a route", {
  cause() {
    const translation = edited(paused);
    expect(JSON.stringify(desiredOf(translation))).not.toContain("/new");
    return translation;
  },
  says: /Remove the annotation to continue: kubectl .*annotate .*site.* (\S+)-(?: |$)/,
  follow: (key) => edited(Object.fromEntries(Object.entries(paused).filter(([one]) => one !== key))),
  gives: "/new",
});

const large = (name: string, parent: string) =>
  route(
    name,
    Array.from({ length: 10 }, (_, index) => rule(`/${index}`)),
    {
      parentRefs: [{ name: parent }],
      hostnames: Array.from({ length: 6 }, (_, index) => `${name}${index}.example.com`),
    },
  );
const quota = { facts: { quota: () => 100 } };
translationRemedy("QuotaExceeded", "a route that fits on another Gateway", {
  cause: () => translateGateway([gateway("alb"), large("first", "edge"), large("second", "edge")], quota),
  says: /Move routes to another Gateway/,
  follow() {
    const routes = [large("first", "edge"), large("second", "other")];
    const other = translateGateway([manifest("Gateway", "other", gateway("alb").spec), ...routes], quota);
    expect(other.problems).toEqual([]);
    expect(JSON.stringify(desiredOf(other))).toContain("second5.example.com");
    return translateGateway([gateway("alb"), ...routes], quota);
  },
  gives: "first5.example.com",
});

test("a GatewayClass is accepted once its parametersRef has the group and kind that its condition names", () => {
  const statusWith = (group: string, kind: string) => {
    const parametersRef = { group, kind, namespace: "shop", name: "defaults" };
    const gateways = gatewayViewOf([
      manifest("GatewayClass", "own", { controllerName: "ballast/gateway", parametersRef }),
      manifest("LoadBalancerConfiguration", "defaults", {}),
    ]);
    const writes = classWrite(gateways.gatewayClass("own"), { ...viewOf({}), gateways }, settingsWith(), 0);
    return JSON.stringify(writes.map(({ patch }) => patch));
  };
  const refused = statusWith("", "ConfigMap");
  expect(refused).toContain('"reason":"InvalidParameters"');
  const [, group, kind] = /Set its group to (\S+) and its kind to (\w+)\./.exec(refused) ?? expect.fail(refused);
  expect(statusWith(group, kind)).toContain('"status":"True"');
});

// The Event tells of the protocol, so only the listener's ResolvedRefs has this remedy.
test("a listener of an unknown protocol has no invalid kinds once allowedRoutes.kinds is removed", () => {
  const reportWith = (allowedRoutes: object) =>
    translateGateway([gateway("ballast", ["HTTP:80", listener("SMTP:25", { allowedRoutes })])]).report.listeners[1];
  expect(reportWith({ kinds: [{ kind: "HTTPRoute" }] }).unresolvedRefs).toMatchObject({
    reason: "InvalidRouteKinds",
    message: expect.stringContaining("Remove allowedRoutes.kinds."),
  });
  const after = reportWith({});
  expect(after.unresolvedRefs).toBeUndefined();
  expect(after.notAccepted.reason).toBe("UnsupportedProtocol");
});
