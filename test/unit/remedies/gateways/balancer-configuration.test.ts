// Mistakes in a LoadBalancerConfiguration, and in the references to one.
import { expect } from "vitest";
import { groupConfiguration, pairs } from "../../../support/gateway-configurations.ts";
import { gateway, manifest, route } from "../../../support/gateways.ts";
import { remedy } from "../../../support/remedies/index.ts";
import { balancerConfiguration, startGateways, withParameters } from "../../balancing/gateways/world.ts";
import { flags } from "../translations.ts";
import { editRemedy, found, ineffectiveRemedy, invalidRemedy, nlb, nothing, office } from "./configuration-cases.ts";

const lists = { securityGroupPrefixes: ["pl-1"] };
const subnets = (...entries: object[]) => ({ own: { loadBalancerSubnets: entries } });
const applied = (addOn: string) => ({ metadata: { annotations: { [`gateway.k8s.aws.addon.${addOn}`]: "true" } } });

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
