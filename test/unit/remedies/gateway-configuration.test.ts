import { expect } from "vitest";
import {
  type Configured,
  configured,
  groupConfiguration,
  login,
  oidcLogin,
  onPort,
  pairs,
} from "../../support/gateway-configurations.ts";
import { configuredBy, gateway, manifest, route, rule, to } from "../../support/gateways.ts";
import { remedy } from "../../support/remedies/index.ts";
import { desiredOf, liveOf, service } from "../../support/sources.ts";
import { balancerConfiguration, startGateways, withParameters } from "../balancing/gateways/world.ts";
import { flags, translationRemedy } from "./translations.ts";

type Step = Configured | ((...named: string[]) => Configured);

/** `fix` is applied over what `cause` has. */
function editRemedy(
  code: string,
  title: string,
  cause: Configured,
  says: RegExp,
  ...[fix, gives = "LoadBalancer"]: [Step, (string | RegExp)?]
) {
  translationRemedy(code, title, {
    cause: () => configured(cause),
    says,
    follow: (...named) => configured({ ...cause, ...(typeof fix === "function" ? fix(...named) : fix) }),
    gives,
  });
}

const invalidRemedy = editRemedy.bind(undefined, "InvalidConfiguration");
const ineffectiveRemedy = editRemedy.bind(undefined, "IneffectiveConfiguration");
const found = (options: Configured) => ({ live: liveOf(desiredOf(configured(options))) });
const nlb = { type: "nlb" };
const https = { listeners: ["HTTPS:443"], own: onPort("HTTPS:443") };
const office = "192.0.2.0/24";
const lists = { securityGroupPrefixes: ["pl-1"] };
const [nothing, noGroup] = [{ own: {} }, { group: {} }];
const web = (options: object) => ({ services: [service("web", options)] });
const subnets = (...entries: object[]) => ({ own: { loadBalancerSubnets: entries } });
const check = (healthCheckConfig: object) => ({ group: { healthCheckConfig } });
const fromOffice = (rest = {}) => ({ field: "source-ip", sourceIPConfig: { values: [office] }, ...rest });
const applied = (addOn: string) => ({ metadata: { annotations: { [`gateway.k8s.aws.addon.${addOn}`]: "true" } } });

// References

editRemedy(
  "InvalidConfiguration",
  "name the right kind",
  { type: "ballast", ...nothing, reference: { kind: "ConfigMap" } },
  /Write group: (\S+) and kind: (\w+)\./,
  (group, kind) => ({ reference: { group, kind } }),
);
const classNaming = (parametersRef: object) => ({
  more: [
    manifest("GatewayClass", "alb", { controllerName: "gateway.k8s.aws/alb", parametersRef }, { namespace: undefined }),
    manifest("LoadBalancerConfiguration", "infra/shared", {}),
  ],
});
invalidRemedy(
  "give a class's reference a namespace",
  classNaming({ name: "shared" }),
  /has no namespace. Add that of/,
  classNaming({ name: "shared", namespace: "infra" }),
);
editRemedy(
  "ReferenceNotFound",
  "create the configuration",
  { reference: {} },
  /names LoadBalancerConfiguration shop\/edge, which does not exist. Create it/,
  nothing,
);
editRemedy(
  "FactUnreadable",
  "install the CRDs",
  { reference: {}, unread: ["LoadBalancerConfiguration"] },
  /cannot list loadbalancerconfigurations.gateway.k8s.aws.*Install the CRDs/,
  { ...nothing, unread: [] },
);
const withDefaults = { own: { defaultTargetGroupConfiguration: { name: "usual" } } };
const usualGroups = (rest = {}) => ({ more: [groupConfiguration("usual", { targetType: "ip" }, rest)] });
editRemedy(
  "ReferenceNotFound",
  "create the default configuration of target groups",
  withDefaults,
  /shop\/usual does not exist. Create it/,
  usualGroups(),
  '"targetType":"ip"',
);
invalidRemedy(
  "free the default configuration of its target",
  { ...withDefaults, ...usualGroups({ targetReference: { name: "api" } }) },
  /Remove its targetReference/,
  usualGroups(),
  '"targetType":"ip"',
);

// The load balancer

invalidRemedy(
  "write a range",
  { own: { sourceRanges: ["office"] } },
  /shop\/edge: at spec.sourceRanges\[0\], "office" is not an address range. Write a CIDR, as in (\S+) or/,
  (range) => ({ own: { sourceRanges: [range] } }),
  '"source":"10.0.0.0/16"',
);
invalidRemedy(
  "fill an empty list of ranges",
  { own: { sourceRanges: [] } },
  /everyone or no one. Give it a value/,
  { own: { sourceRanges: [office] } },
  office,
);
invalidRemedy(
  "give ranges to a load balancer without groups",
  { ...nlb, own: { disableSecurityGroup: true, sourceRanges: [], ...lists } },
  /takes no prefix lists. Give it a value/,
  { own: { disableSecurityGroup: true, sourceRanges: [office] } },
  office,
);
invalidRemedy(
  "let IPv6 ranges in",
  { own: { sourceRanges: ["2001:db8::/32"] } },
  /or set ipAddressType to (\w+)/,
  (ipAddressType) => ({ own: { sourceRanges: ["2001:db8::/32"], ipAddressType } }),
  "2001:db8::/32",
);
invalidRemedy(
  "give an NLB an address type that it has",
  { ...nlb, own: { ipAddressType: "dualstack-without-public-ipv4" } },
  /Write (\w+)\./,
  (ipAddressType) => ({ own: { ipAddressType } }),
  '"dualstack"',
);
invalidRemedy(
  "identify every subnet",
  subnets({ identifier: "private-a" }, {}),
  /only some entries have identifier. Give it to each/,
  subnets({ identifier: "private-a" }, { identifier: "private-b" }),
  "subnet-private-b",
);
invalidRemedy(
  "take addresses from an ALB",
  subnets({ identifier: "private-a", privateIPv4Allocation: "10.0.0.9" }),
  /Keep only the identifier/,
  subnets({ identifier: "private-a" }, { identifier: "private-b" }),
);
const sourceNat = { loadBalancerSubnets: [{ identifier: "private-a", sourceNatIPv6Prefix: "auto_assigned" }] };
invalidRemedy(
  "make source NAT dual-stack",
  { ...nlb, own: sourceNat },
  /Set ipAddressType of .* to (\w+)/,
  (ipAddressType) => ({ own: { ...sourceNat, ipAddressType } }),
  '"sourceNatPrefixes":"on"',
);
editRemedy(
  "NoUsableSubnets",
  "change the selector",
  { own: { loadBalancerSubnetsSelector: { Name: ["private-a"] } } },
  /or change (\w+)\./,
  (field) => ({ own: { [field]: { Name: ["private-*"] } } }),
  "subnet-private-b",
);
editRemedy(
  "NoUsableSubnets",
  "name subnets where none is discovered",
  {
    facts: {
      subnets: () =>
        ["a", "b"].map((zone) => ({
          id: `subnet-${zone}`,
          zone,
          zoneId: zone,
          ipv6Cidrs: [],
          freeAddresses: 1,
          tags: {},
        })),
    },
  },
  /Name subnets in (\w+) of a LoadBalancerConfiguration/,
  (field) => ({ own: { [field]: [{ identifier: "subnet-a" }, { identifier: "subnet-b" }] } }),
  "subnet-b",
);
invalidRemedy(
  "keep the security groups of a live NLB",
  { ...nlb, own: { disableSecurityGroup: true }, ...found(nlb) },
  /that has some. Remove it/,
  nothing,
);
const ownGroups = { securityGroups: ["mine"] };
invalidRemedy(
  "stop managing node rules",
  {
    own: { ...ownGroups, manageBackendSecurityGroupRules: true },
    ...flags({ "enable-backend-security-group": "false" }),
  },
  /Set (\w+) to false/,
  (field) => ({ own: { ...ownGroups, [field]: false } }),
  "sg-mine",
);
invalidRemedy(
  "turn the shared backend group on",
  {
    own: { ...ownGroups, manageBackendSecurityGroupRules: true },
    ...flags({ "enable-backend-security-group": "false" }),
  },
  /--(\S+)=false turns off.* or turn the flag on/,
  (flag) => flags({ [flag]: "true" }),
  "sg-mine",
);
editRemedy(
  "ChangeHeld",
  "remove an emptied list of groups",
  { own: { securityGroups: [] }, ...found({ own: ownGroups }) },
  /or remove it if that is what you want/,
  nothing,
  "0.0.0.0/0",
);
editRemedy(
  "ChangeHeld",
  "remove an emptied list of prefix lists",
  { own: { securityGroupPrefixes: [] }, ...found({ own: lists }) },
  /or remove it if that is what you want/,
  nothing,
  "0.0.0.0/0",
);
const openBesideLists = { own: lists, ...found({ own: { ...lists, sourceRanges: ["0.0.0.0/0"] } }) };
editRemedy(
  "ChangeHeld",
  "admit only the prefix lists",
  openBesideLists,
  /Set sourceRanges to \[\] to admit only them/,
  { own: { ...lists, sourceRanges: [] } },
  /"inbound":\[\{[^}]*"pl-1"\}\]/,
);
editRemedy(
  "ChangeHeld",
  "keep admitting everyone",
  openBesideLists,
  /or to \[(\S+), (\S+)\] to keep it so/,
  (...sourceRanges) => ({ own: { ...lists, sourceRanges } }),
  "0.0.0.0/0",
);
editRemedy(
  "ChangeHeld",
  "remove an emptied web ACL",
  { own: { wafV2: { webACL: "" } }, ...applied("wafv2") },
  /or remove wafV2/,
  nothing,
  '"webAcl":"none"',
);
editRemedy(
  "ChangeHeld",
  "confirm the capacity that upstream lost",
  { ofClass: {}, own: { minimumLoadBalancerCapacity: { capacityUnits: 200 } }, ...found({}) },
  /confirm it: kubectl -n shop annotate gateway edge --overwrite (\S+)=true/,
  (key) => ({ metadata: { annotations: { [key]: "true" } } }),
  '"capacityUnits":200',
);
editRemedy(
  "ChangeHeld",
  "remove the capacity that upstream lost",
  { ofClass: {}, own: { minimumLoadBalancerCapacity: { capacityUnits: 200 } }, ...found({}) },
  /which costs money, so it is held. Remove it/,
  nothing,
  /^(?!.*"capacityUnits":200).*LoadBalancer/,
);
editRemedy(
  "IneffectiveConfiguration",
  "remove a setting of the other type",
  { ...nlb, own: { shieldConfiguration: { enabled: true } } },
  /only an application load balancer takes it. Remove it/,
  nothing,
);
ineffectiveRemedy(
  "remove ranges beside groups of one's own",
  { own: { ...ownGroups, sourceRanges: [office] } },
  /groups of your own. Remove it/,
  { own: ownGroups },
);
ineffectiveRemedy(
  "turn Shield on",
  { own: { shieldConfiguration: { enabled: true } }, ...flags({ "enable-shield": "false" }) },
  /Remove one or the other/,
  flags(),
  '"shield":true',
);
ineffectiveRemedy(
  "write the name that the load balancer has",
  { own: { loadBalancerName: "new" }, ...found({ own: { loadBalancerName: "old" } }) },
  /name stays (\w+) .* Write the present value/,
  (loadBalancerName) => ({ own: { loadBalancerName } }),
);
ineffectiveRemedy(
  "let the targets of an NLB without groups see their clients",
  { ...nlb, own: { disableSecurityGroup: true, sourceRanges: [office] }, group: { targetType: "ip" } },
  /attribute (\S+) to true/,
  (key) => ({ group: { targetType: "ip", targetGroupAttributes: pairs({ [key]: "true" }) } }),
  office,
);

const overridden = { ofClass: { sourceRanges: ["0.0.0.0/0"] }, own: { sourceRanges: [office] } };
ineffectiveRemedy(
  "let the Gateway's ranges win",
  overridden,
  /infra\/shared wins. Remove it, or set (\w+) to (\S+) in the class's/,
  (field, value) => ({ ofClass: { ...overridden.ofClass, [field]: value } }),
  office,
);

for (const how of ["state", "detach"])
  remedy("ReplacementHeld", `${how} the web ACL that no configuration sets`, async () => {
    const configuration = (rest: object) => balancerConfiguration({ loadBalancerName: "front", ...rest });
    const edge = gateway("alb", ["HTTP:80"], withParameters());
    const world = await startGateways(configuration({ scheme: "internal" }), edge, route("front"));
    const { associations } = world.aws.waf;
    const [old, acl] = [world.balancerOf("edge").arn, world.aws.waf.addWebAcl("edge").arn];
    associations.set(old, acl);
    const open = { scheme: "internet-facing" };
    await world.apply(configuration(open));
    await world.annotate("Gateway", "edge", { "ballast/allow-downtime": "true" });
    return {
      printed: world.printed,
      says: /Set wafV2.webACL in .* to (arn:\S+), or detach the web ACL in AWS/,
      async follow({ named: [webACL] }) {
        if (how === "state") await world.apply(configuration({ ...open, wafV2: { webACL } }));
        else {
          associations.delete(old);
          await world.checkDrift();
        }
        for (let count = 0; count < 3; count++) await world.wait(600);
      },
      works() {
        const { arn, scheme } = world.balancerOf("edge");
        expect([scheme, world.answer(), world.problems()]).toEqual([open.scheme, "web", []]);
        expect(associations.get(arn)).toBe(how === "state" ? acl : undefined);
      },
    };
  });

// Listeners

ineffectiveRemedy(
  "let the Gateway's entry win",
  { ...https, ofClass: onPort("HTTPS:443"), own: onPort("HTTPS:443", { sslPolicy: "strict" }) },
  /names the same listener. Remove it, or set (\w+) to (\S+) in/,
  (field, value) => ({ ofClass: { ...onPort("HTTPS:443"), [field]: value } }),
  "strict",
);
ineffectiveRemedy(
  "make one entry of two",
  {
    ...https,
    own: {
      listenerConfigurations: [{ protocolPort: "HTTPS:443", sslPolicy: "strict" }, ...https.own.listenerConfigurations],
    },
  },
  /Make one entry of the two/,
  { own: onPort("HTTPS:443", { sslPolicy: "strict" }) },
  "strict",
);

const passthrough = { ...nlb, listeners: [{ name: "tls", protocol: "TLS", port: 443, tls: { mode: "Passthrough" } }] };
const idle = (protocolPort: string) => ({
  own: { listenerConfigurations: [{ protocolPort, listenerAttributes: pairs({ "tcp.idle_timeout.seconds": "400" }) }] },
});
ineffectiveRemedy(
  "name the load balancer's protocol",
  { ...passthrough, ...idle("TLS:443") },
  /has no listener TLS:443, so the entry has no effect. Write (\S+), or/,
  idle,
  '"400"',
);
ineffectiveRemedy(
  "name a port that exists",
  { ...nlb, ...idle("TCP:81") },
  /Write (\S+), or remove the entry/,
  idle,
  '"400"',
);
ineffectiveRemedy(
  "take a certificate from a plain listener",
  { own: onPort("HTTP:80") },
  /with the protocol HTTP. Remove it/,
  nothing,
);
editRemedy(
  "UnsupportedFeature",
  "do without QUIC",
  { ...nlb, listeners: ["UDP:80"], own: { listenerConfigurations: [{ protocolPort: "UDP:80", quicEnabled: true }] } },
  /does not serve QUIC.*Remove it/,
  { ...nothing, routes: [] },
);
const clients = (mutualAuthentication: object) => ({ ...https, own: onPort("HTTPS:443", { mutualAuthentication }) });
invalidRemedy(
  "keep only the mode",
  clients({ mode: "off", trustStore: "a" }),
  /Keep only mode/,
  clients({ mode: "off" }),
);

// Target groups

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

// Rules

editRemedy(
  "ReferenceNotFound",
  "create a rule's configuration",
  { routes: [route("front", [rule("/", { filters: [configuredBy("rule")] })])] },
  /shop\/rule does not exist.* Create it/,
  { ofRule: {} },
  '"forward"',
);
editRemedy(
  "ReferenceNotFound",
  "name a Secret that exists",
  { ...https, ofRule: { actions: [oidcLogin("missing")] } },
  /must hold clientID and clientSecret/,
  { ofRule: { actions: [oidcLogin("idp")] } },
  "authenticate-oidc",
);
invalidRemedy(
  "add an action's settings",
  { ofRule: { actions: [{ type: "forward" }] } },
  /forward needs (\w+)\. Add it/,
  (field) => ({ ofRule: { actions: [{ type: "forward", [field]: {} }] } }),
);
invalidRemedy("add an action's type", { ofRule: { actions: [{ forwardConfig: {} }] } }, /has no type. Add it/, {
  ofRule: { actions: [{ type: "forward", forwardConfig: {} }] },
});
invalidRemedy(
  "keep one login",
  { ...https, ofRule: { actions: [login, login] } },
  /Keep at most one that authenticates/,
  { ofRule: { actions: [login] } },
  "authenticate-cognito",
);
invalidRemedy(
  "join two conditions",
  { ofRule: { conditions: [fromOffice(), fromOffice()] } },
  /Put their values into one/,
  { ofRule: { conditions: [fromOffice()] } },
  office,
);
ineffectiveRemedy(
  "count matches from 0",
  { ofRule: { conditions: [fromOffice({ matchIndexes: [1] })] } },
  /Count the rule's matches from 0/,
  { ofRule: { conditions: [fromOffice({ matchIndexes: [0] })] } },
  office,
);
const onHttps = {
  ...https,
  listeners: ["HTTP:80", "HTTPS:443"],
  routes: [
    route("front", [rule("/", { filters: [configuredBy("rule")] })], {
      parentRefs: [{ name: "edge", sectionName: "https" }],
    }),
  ],
};
invalidRemedy(
  "attach a route with a login to HTTPS",
  { ofRule: { actions: [login] } },
  /answers 500.*Attach the route to HTTPS listeners only, with sectionName/,
  onHttps,
  "authenticate-cognito",
);
editRemedy(
  "AuthenticationSkipped",
  "take a route with a login off HTTP",
  { ofRule: { actions: [login] }, ...found({}) },
  /Attach the route to HTTPS listeners only/,
  onHttps,
  /"rules":\[\].*authenticate-cognito/,
);
