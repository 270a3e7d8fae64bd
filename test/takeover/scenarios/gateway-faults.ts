// What upstream serves in spite of a mistake, or otherwise than the objects say. A takeover must leave all of it as it is.
import {
  alb,
  certified,
  configuredBy,
  gatewayClass,
  httpRoute,
  listener,
  plain,
  pods,
  rule,
  ruleConfiguration,
  secure,
  to,
} from "../gateway-builder.ts";
import type { Scenarios } from "../scenario-builder.ts";
import { cognitoLogin } from "./gateway-settings.ts";

export const gatewayFaults: Scenarios = {
  "gw-open-login"(s) {
    pods(s);
    const rules = [rule("/", { filters: [ruleConfiguration(s, "login", { actions: [cognitoLogin] })] })];
    alb(s, { listeners: [plain, secure], own: certified(s) });
    httpRoute(s, rules, { hostnames: ["both.shared.example"] });
    httpRoute(s, rules, { name: "plain", parent: { port: 80 } });
  },
  "gw-lists-alone"(s) {
    alb(s, { own: { securityGroupPrefixes: [s.aws.ec2.addPrefixList().id] } });
  },
  "gw-lost-capacity"(s) {
    alb(s, { ofClass: { scheme: "internal" }, own: { minimumLoadBalancerCapacity: { capacityUnits: 200 } } });
  },
  "gw-bad-backends"(s) {
    pods(s);
    alb(s);
    httpRoute(s, [
      rule("/sibling", { backendRefs: [to(), to("missing")] }),
      rule("/missing", { backendRefs: [to("missing")] }),
      rule("/port", { backendRefs: [to("web", 81)] }),
      rule("/ungranted", { backendRefs: [to("web", 80, { namespace: "gw-plain" })] }),
      rule("/kind", { backendRefs: [to("web", 80, { kind: "Bucket", group: "example.com" })] }),
    ]);
    httpRoute(s, [rule("/unconfigured", { filters: [configuredBy("missing")] })], { name: "unconfigured" });
  },
  "gw-unread-fields"(s) {
    pods(s, "web", { annotations: { "healthcheck-path": "/ready" } }, { ipAddressType: "ipv6" });
    const header = {
      type: "RequestHeaderModifier",
      requestHeaderModifier: { set: [{ name: "x-from", value: "edge" }] },
    };
    const listenerConfigurations = [{ protocolPort: "HTTPS:80", defaultCertificate: s.certificate }];
    alb(s, { own: { listenerConfigurations }, spec: { addresses: [{ type: "IPAddress", value: "192.0.2.1" }] } });
    httpRoute(s, [
      rule("/slow", { timeouts: { request: "5s" } }),
      rule("/own", { backendRefs: [to("web", 80, { filters: [header] })] }),
      rule("/after", {
        backendRefs: undefined,
        filters: [{ type: "RequestRedirect", requestRedirect: { scheme: "https" } }, header],
      }),
    ]);
  },
  "gw-bad-listeners"(s) {
    pods(s);
    const kinds = { allowedRoutes: { kinds: [{ kind: "HTTPRoute" }, { kind: "TCPRoute" }] } };
    const conflicting = [{ ...secure, port: 80 }, listener("UDP", 80)];
    alb(s, { listeners: [plain, ...conflicting, listener("TCP", 81), listener("HTTP", 82, kinds)] });
    httpRoute(s);
  },
  "gw-named-port"(s) {
    pods(s, "web", {
      ports: [{ name: "http", port: 80, targetPort: "http" }],
      pods: [{ namedPort: 7001 }, { namedPort: 7002 }],
    });
    alb(s);
    httpRoute(s);
  },
  "gw-dry-run"(s) {
    pods(s);
    alb(s, { annotations: { "gateway.k8s.aws/dry-run": "true" } });
    httpRoute(s);
  },
  "gw-foreign-class"(s) {
    const gatewayClassName = gatewayClass(s, s.name, "example.com/gateway");
    alb(s);
    s.later();
    alb(s, { spec: { gatewayClassName } });
  },
  "gw-unknown-class"(s) {
    alb(s);
    s.later();
    alb(s, { spec: { gatewayClassName: "albb" } });
  },
};
