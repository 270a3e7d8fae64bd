import { gateway, grant, listener, manifest, route, rule, to } from "../../../support/gateways.ts";
import { gatewayRemedy, site, tcp } from "./translation-cases.ts";

const sending = (backend: object, className = "ballast") => [
  gateway(className),
  route("site", [rule("/", { backendRefs: [backend] })]),
];
gatewayRemedy("RefNotPermitted", "a Service of another namespace", {
  reason: "RefNotPermitted",
  bad: [...sending(to("db", { namespace: "data" })), grant("data", "HTTPRoute", "Service", "other")],
  says: /Create one in namespace data, from kind HTTPRoute in namespace shop to kind Service/,
  good: [...sending(to("db", { namespace: "data" })), grant("data", "HTTPRoute", "Service")],
  gives: "data-db",
});
gatewayRemedy("FactUnreadable", "ReferenceGrants that cannot be read", {
  reason: "Pending BackendNotFound",
  bad: sending(to("db", { namespace: "data" })),
  options: { unread: ["ReferenceGrant"] },
  says: /Install their CRD, and let Ballast list and watch them/,
  good: [...sending(to("db", { namespace: "data" })), grant("data", "HTTPRoute", "Service")],
  gives: "data-db",
});
for (const [title, reason, backend, says] of [
  [
    "a missing Service",
    "BackendNotFound",
    to("wbe"),
    /Service shop\/wbe does not exist. Its requests get 500. Create it, or correct the name/,
  ],
  ["a missing port", "BackendNotFound", to("web", { port: 8080 }), /Name 80 \(http\)/],
  ["no port", "BackendNotFound", { name: "web" }, /Add the port/],
  ["another kind", "InvalidKind", to("web", { group: "x.example", kind: "Bucket" }), /Name a Service, with no group/],
  ["an ExternalName", "InvalidKind", to("cname"), /Name a Service that has endpoints/],
  ["a missing group", "BackendNotFound", { kind: "TargetGroupName", name: "missing" }, /correct the name/],
] as const)
  gatewayRemedy("BackendNotFound", `a route to ${title}`, {
    reason,
    bad: sending(backend),
    says,
    good: sending(to("web")),
  });
const inner = (type?: string) => ({
  ...manifest("Gateway", "inner", { gatewayClassName: "alb", listeners: [listener("HTTP:80")] }),
  status: type && {
    conditions: [{ type: "Programmed", status: "True", message: `arn:aws:elb:eu:1:loadbalancer/${type}/inner/1` }],
  },
});
const fronting = (type?: string) => [
  gateway("nlb", ["TCP:80"]),
  tcp("site", to("inner", { kind: "Gateway" })),
  inner(type),
];
gatewayRemedy("BackendNotFound", "a Gateway that is not programmed", {
  reason: "Pending BackendNotFound",
  bad: fronting(),
  says: /Wait for it/,
  good: fronting("app"),
  gives: "app/inner",
});
gatewayRemedy("BackendNotFound", "a Gateway without an ALB", {
  reason: "BackendNotFound",
  bad: fronting("net"),
  says: /Name a Gateway that has HTTP or HTTPS listeners/,
  good: fronting("app"),
  gives: "app/inner",
});

const tlsPolicy = (name: string) =>
  manifest("BackendTLSPolicy", "tls", { targetRefs: [{ group: "", kind: "Service", name }] });
const encrypting = (protocol: string) =>
  manifest("TargetGroupConfiguration", "web", { targetReference: { name: "web" }, defaultConfiguration: { protocol } });
gatewayRemedy("IneffectiveField", "a BackendTLSPolicy", {
  bad: [gateway("ballast"), site, tlsPolicy("web")],
  says: /BackendTLSPolicy shop\/tls has no effect .* to Service shop\/web.* Set protocol: HTTPS in a TargetGroupConf/,
  good: [gateway("ballast"), site, tlsPolicy("other"), encrypting("HTTPS")],
  gives: '"protocol":"HTTPS"',
});
const overTcp = route("site", [{ backendRefs: [to("web")] }], { kind: "TCPRoute" });
gatewayRemedy("IneffectiveField", "a BackendTLSPolicy behind an NLB", {
  bad: [gateway("nlb", ["TCP:443"]), overTcp, tlsPolicy("web")],
  says: /Set protocol: TLS, behind a listener that terminates TLS, in a TargetGroupConfiguration/,
  good: [gateway("nlb", ["TLS:443:a.example.com"]), overTcp, encrypting("TLS")],
  gives: /"targetGroups".*"protocol":"TLS"/,
});
