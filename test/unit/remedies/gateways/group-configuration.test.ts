import { groupConfiguration, onPort } from "../../../support/gateway-configurations.ts";
import { gateway, route, rule, to } from "../../../support/gateways.ts";
import {
  editRemedy,
  found,
  https,
  ineffectiveRemedy,
  invalidRemedy,
  nlb,
  noGroup,
  nothing,
  web,
} from "./configuration-cases.ts";

const check = (healthCheckConfig: object) => ({ group: { healthCheckConfig } });

const clusterIp = web({ spec: { type: "ClusterIP", ports: [{ port: 80, targetPort: 8080 }] } });
editRemedy(
  "InvalidPort",
  "make pods the targets of a ClusterIP Service",
  clusterIp,
  /Set (\w+) to (\w+) in a TargetGroupConfiguration/,
  (field, value) => ({ group: { [field]: value } }),
  '"port":8080',
);
editRemedy(
  "InvalidPort",
  "make the Service a NodePort",
  clusterIp,
  /or make the Service a NodePort/,
  web({}),
  '"port":30080',
);
editRemedy(
  "IneffectiveAnnotation",
  "move a Service's annotation to a configuration",
  web({ annotations: { "target-type": "ip" } }),
  /has no effect on a route. Set (\w+) in/,
  (field) => ({ group: { [field]: "ip" } }),
  '"port":8080',
);
invalidRemedy(
  "reach an IPv6 Service",
  web({ spec: { ipFamilies: ["IPv6"] } }),
  /Set ipAddressType of the Gateway's LoadBalancerConfiguration to (\w+)/,
  (ipAddressType) => ({ own: { ipAddressType } }),
  '"ipAddressType":"ipv6"',
);
invalidRemedy(
  "speak a protocol that the listener can",
  { group: { protocol: "TLS" } },
  /Write HTTP or (\w+), or remove it/,
  (protocol) => ({ group: { protocol } }),
  '"protocol":"HTTPS"',
);
invalidRemedy(
  "name a group as Kubernetes can",
  { group: { targetGroupName: "Web" } },
  /lower-case letters/,
  { group: { targetGroupName: "web" } },
  '"name":"web"',
);
invalidRemedy("check over HTTP", check({ healthCheckProtocol: "TCP" }), /Write (\w+) or HTTPS/, (healthCheckProtocol) =>
  check({ healthCheckProtocol }),
);
invalidRemedy(
  "lengthen the interval",
  check({ healthCheckTimeout: 30 }),
  /or raise (\w+)\./,
  (field) => check({ healthCheckTimeout: 30, [field]: 40 }),
  '"timeoutSeconds":30',
);
const pool = (rest: object) => ({
  group: { nodeSelector: { matchExpressions: [{ key: "pool", operator: "In", ...rest }] } },
});
invalidRemedy("give values to In", pool({}), /Give values to In/, pool({ values: ["web"] }), '"pool"');
ineffectiveRemedy(
  "give codes of the group's kind",
  check({ matcher: { grpcCode: "0" } }),
  /Add (\w+)\./,
  (field) => check({ matcher: { grpcCode: "0", [field]: "204" } }),
  '"204"',
);
ineffectiveRemedy(
  "remove the address type",
  { group: { ipAddressType: "ipv6" } },
  /the targets are ipv4.*Remove it/,
  noGroup,
);
ineffectiveRemedy(
  "remove the control port",
  { group: { targetControlPort: 3000 } },
  /targetControlPort.*Remove it/,
  noGroup,
);
const forWeb = (name: string, rest = {}) => ({
  more: [groupConfiguration(name, {}, { targetReference: { name: "web" }, ...rest })],
});
ineffectiveRemedy("keep one configuration for a Service", { ...noGroup, ...forWeb("second") }, /and delete the other/, {
  more: [],
});
const forRoute = (routeIdentifier: object) =>
  forWeb("web", { routeConfigurations: [{ routeIdentifier, targetGroupProps: { targetType: "ip" } }] });
ineffectiveRemedy(
  "name a route in full",
  forRoute({ name: "front" }),
  /Write kind: (\w+) and namespace: (\w+) beside it/,
  (kind, namespace) => forRoute({ kind, namespace, name: "front" }),
  '"targetType":"ip"',
);

ineffectiveRemedy(
  "speak HTTP2 behind HTTPS only",
  { group: { protocolVersion: "HTTP2" } },
  /Attach the routes that need it to HTTPS listeners only/,
  https,
  '"HTTP2"',
);
ineffectiveRemedy(
  "write the name that a group has",
  { group: { targetGroupName: "new" }, ...found({ group: { targetGroupName: "old" } }) },
  /stays (\w+), .* Write that name/,
  (targetGroupName) => ({ group: { targetGroupName } }),
  '"old"',
);
ineffectiveRemedy(
  "name the group of one route",
  { group: { targetGroupName: "web" }, routes: [route("first"), route("second", [rule("/second")])] },
  /Move it to an entry of routeConfigurations that names one route/,
  {
    group: undefined,
    ...forWeb("web", {
      routeConfigurations: [
        {
          routeIdentifier: { kind: "HTTPRoute", namespace: "shop", name: "second" },
          targetGroupProps: { targetGroupName: "web" },
        },
      ],
    }),
  },
  /"name":"web","owner":\{[^}]*"second"/,
);

const inner = gateway("alb");
const programmed = {
  type: "Programmed",
  status: "True",
  message: "arn:aws:elasticloadbalancing:r:1:loadbalancer/app/inner/1",
};
const chained = (rest: object[] = []) => ({
  ...nlb,
  routes: [
    route("front", [{ backendRefs: [to("inner", { group: "gateway.networking.k8s.io", kind: "Gateway" })] }], {
      kind: "TCPRoute",
    }),
  ],
  more: [{ ...inner, metadata: { ...inner.metadata, name: "inner" }, status: { conditions: [programmed] } }, ...rest],
});
const ofInner = (healthCheckConfig: object) =>
  chained([
    groupConfiguration("inner", { healthCheckConfig }, { targetReference: { kind: "Gateway", name: "inner" } }),
  ]);
editRemedy(
  "InvalidRule",
  "send TCP to a Gateway",
  { ...chained(), listeners: ["TLS:80"], own: onPort("TLS:80") },
  /Attach the route to a TCP listener/,
  { listeners: ["TCP:80"], ...nothing },
  '"targetType":"alb"',
);
ineffectiveRemedy(
  "check a Gateway on its port",
  ofInner({ healthCheckPort: "81" }),
  /that the route names. Remove it/,
  ofInner({}),
  '"targetType":"alb"',
);
