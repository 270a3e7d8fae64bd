import { bindingKind } from "../../api/binding.ts";
import { kubectl } from "../../api/kubectl.ts";
import { isDefined, unique } from "../../common/collections.ts";
import { command } from "../../common/command.ts";
import { clauseOf } from "../../common/text.ts";
import { autoAssigned, type DesiredBalancer } from "../model/desired.ts";
import type { LiveBalancer } from "../model/live.ts";
import { allowDowntimeAnnotation } from "../model/objects.ts";
import { groupsOf } from "../model/routing.ts";
import { defaultBalancerAttributes } from "./attribute-defaults.ts";
import { nameBinding, unreachedBy } from "./bindings.ts";
import { differencesOf, sortedList } from "./describe.ts";
import { editBalancer } from "./edits.ts";
import { type DiffInput, tagsFor } from "./input.ts";
import { lacking, managedGroup, securityGroupId } from "./managed-group.ts";
import { type BalancerPair, nameBalancer, pairBalancers, protectionNote } from "./pairing.ts";
import { hold, type Step, type StepOrWait, step, type Wait, type Write, waitForAws } from "./step.ts";

const subnetIds = ({ subnets }: Pick<DesiredBalancer, "subnets">): string =>
  sortedList(subnets.map(({ subnetId }) => subnetId));

function create(diffInput: DiffInput, { desired, predecessors: [old] }: BalancerPair): Step {
  const { listeners: _listeners, attributes: _attributes, schemeIsStated: _isStated, ...settings } = desired;
  const securityGroups = unique(desired.securityGroups.map((ref) => securityGroupId(diffInput, ref)));
  const spec = { ...settings, securityGroups, tags: tagsFor(diffInput, desired.resourceId, desired.tags) };
  const message = `Making the ${desired.scheme} load balancer ${desired.name}, with a new DNS name. ${old?.name} serves until it is ready, and for a while after.`;
  return step({
    action: "create",
    resource: nameBalancer(desired),
    differences: differencesOf({}, { type: desired.type, scheme: desired.scheme, subnets: subnetIds(desired) }),
    announce: old && { reason: "ReplacingLoadBalancer", message },
    write: { operation: "CreateLoadBalancer", input: spec },
    after(live, { id, dnsName = "" }) {
      const made: LiveBalancer = {
        ...spec,
        arn: id,
        dnsName: dnsName.toLowerCase(),
        state: "provisioning",
        listeners: [],
        attributes: defaultBalancerAttributes(desired),
        privateLinkInboundRules: undefined,
        capacityUnits: 0,
        webAcl: "none",
        shield: {},
      };
      return { ...live, balancers: [...live.balancers, made] };
    },
  });
}

export function createBalancers(diffInput: DiffInput): StepOrWait[] {
  return pairBalancers(diffInput).flatMap((pair): StepOrWait[] => {
    if (!pair.live) return [create(diffInput, pair)];
    const failed = hold({
      code: "LoadBalancerFailed",
      resource: nameBalancer(pair.live),
      evidence: `AWS could not set up load balancer ${pair.live.name}: ${clauseOf(pair.live.stateReason ?? "it gives no reason")}.`,
      remedy: [
        `Fix that, and delete the load balancer. ${protectionNote(pair.live)}Ballast makes another within --drift-interval: `,
        command("aws", "elbv2", "delete-load-balancer", "--load-balancer-arn", pair.live.arn),
      ],
    });
    return [pair.held, pair.live.state === "failed" ? failed : undefined].filter(isDefined);
  });
}

type Fields = Record<string, string | undefined>;

function update(live: LiveBalancer, [from, to]: [Fields, Fields], write: Write, result: Partial<LiveBalancer>): Step[] {
  const differences = differencesOf(from, to);
  if (differences.length === 0) return [];
  const after: Step["after"] = (stack) => editBalancer(stack, live.arn, () => result);
  return [step({ action: "update", resource: nameBalancer(live), differences, write, after })];
}

const mostSecurityGroups = 5;

function securityGroupsOf(
  diffInput: DiffInput,
  desired: DesiredBalancer,
  live: LiveBalancer,
): { groups: string[]; both: string[]; mayWait: boolean } {
  const groups = unique(desired.securityGroups.map((ref) => securityGroupId(diffInput, ref)));
  const both = unique([...groups, ...live.securityGroups]);
  const mayWait = both.length > groups.length && both.length <= mostSecurityGroups && !diffInput.overrides.downtime;
  return { groups, both, mayWait };
}

/** Whether groups that are leaving admit every load balancer's clients for now, so that the new one need not yet. */
export function keepsFormerGroups(diffInput: DiffInput): boolean {
  const pairs = pairBalancers(diffInput);
  return (
    pairs.length > 0 && pairs.every(({ desired, live }) => live && securityGroupsOf(diffInput, desired, live).mayWait)
  );
}

/** The groups that are leaving may be the only way in for clients, and into the nodes. They stay until the new ones are. */
function nextSecurityGroups(diffInput: DiffInput, desired: DesiredBalancer, live: LiveBalancer): [string[], Wait?] {
  const { groups, both, mayWait } = securityGroupsOf(diffInput, desired, live);
  const binding = mayWait ? unreachedBy(diffInput, groups) : undefined;
  const inbound = diffInput.desired.securityGroup?.inbound ?? [];
  if (!binding && mayWait && lacking(inbound, managedGroup(diffInput)?.inbound ?? []).length > 0) {
    const evidence = `Load balancer ${live.name} keeps its former security groups until the new one admits its clients.`;
    const remedy = "That follows the changes of its rules, whose Warnings say what holds them up.";
    return [both, waitForAws({ code: "Propagating", resource: nameBalancer(live), evidence, remedy })];
  }
  if (!binding) return [groups];
  const text = {
    code: "NodeRulesPending",
    resource: nameBalancer(live),
    evidence: `Load balancer ${live.name} keeps its former security groups, because ${nameBinding(binding)} has no node rules for the new ones yet.`,
    remedy: [
      `Annotate this object with ${allowDowntimeAnnotation}=true to detach them regardless, or see why: `,
      kubectl("describe", { ...binding, kind: bindingKind }),
    ],
  } as const;
  return [both, waitForAws(text)];
}

function setSecurityGroups(diffInput: DiffInput, desired: DesiredBalancer, live: LiveBalancer): StepOrWait[] {
  const [securityGroups, wait] = nextSecurityGroups(diffInput, desired, live);
  const { privateLinkInboundRules = live.privateLinkInboundRules } = desired;
  const fields = (groups: readonly string[], rules: string | undefined): Fields => ({
    "security groups": sortedList(groups),
    "inbound rules on PrivateLink": rules,
  });
  const input = { arn: live.arn, securityGroups, privateLinkInboundRules: desired.privateLinkInboundRules };
  const steps = update(
    live,
    [fields(live.securityGroups, live.privateLinkInboundRules), fields(securityGroups, privateLinkInboundRules)],
    { operation: "SetSecurityGroups", input },
    { securityGroups, privateLinkInboundRules },
  );
  return wait ? [...steps, wait] : steps;
}

/** AWS reports the prefix that it picked, and any will do. */
function withAssignedPrefixes({ subnets }: DesiredBalancer, live: LiveBalancer): DesiredBalancer["subnets"] {
  return subnets.map((subnet) => {
    const assigned = live.subnets.find(({ subnetId }) => subnetId === subnet.subnetId)?.sourceNatPrefix;
    return subnet.sourceNatPrefix === autoAssigned && assigned ? { ...subnet, sourceNatPrefix: assigned } : subnet;
  });
}

function setAddresses(desired: DesiredBalancer, live: LiveBalancer): Step[] {
  const { arn } = live;
  const { ipAddressType, sourceNatPrefixes } = desired;
  const subnets = withAssignedPrefixes(desired, live);
  // Fixed IPv6 addresses can only be given in the call that turns IPv6 on.
  const gainsFixedIpv6 = live.ipAddressType === "ipv4" && ipAddressType !== "ipv4" && subnets.some(({ ipv6 }) => ipv6);
  const prefixes = (of: DesiredBalancer["subnets"]): string | undefined =>
    sortedList(of.flatMap(({ sourceNatPrefix }) => sourceNatPrefix ?? [])) || undefined;
  const fields = (of: Pick<DesiredBalancer, "subnets" | "ipAddressType">, sourceNat: string | undefined): Fields => ({
    subnets: subnetIds(of),
    "source NAT": sourceNat,
    "source NAT prefixes": prefixes(of.subnets),
    "address type": gainsFixedIpv6 ? of.ipAddressType : undefined,
  });
  const typeToo = gainsFixedIpv6 || (sourceNatPrefixes === "on" && ipAddressType !== live.ipAddressType);
  const setSubnets = update(
    live,
    [fields(live, live.sourceNatPrefixes ?? "off"), fields({ subnets, ipAddressType }, sourceNatPrefixes)],
    { operation: "SetSubnets", input: { arn, subnets, sourceNatPrefixes, ...(typeToo && { ipAddressType }) } },
    { subnets, sourceNatPrefixes: sourceNatPrefixes ?? live.sourceNatPrefixes, ...(typeToo && { ipAddressType }) },
  );
  if (typeToo && setSubnets.length > 0) return setSubnets;
  const setType = update(
    live,
    [{ "address type": live.ipAddressType }, { "address type": ipAddressType }],
    { operation: "SetIpAddressType", input: { arn, ipAddressType } },
    { ipAddressType },
  );
  // Subnets without IPv6 can join only once it is off, and must have left before it is on.
  const isDroppingIpv6 = ipAddressType === "ipv4" && live.sourceNatPrefixes !== "on";
  return isDroppingIpv6 ? [...setType, ...setSubnets] : [...setSubnets, ...setType];
}

export function updateBalancers(diffInput: DiffInput): StepOrWait[] {
  return pairBalancers(diffInput).flatMap(({ desired, live }) => {
    if (!live) return [];
    const setPool = update(
      live,
      [{ "IPAM pool": live.ipamPool ?? "none" }, { "IPAM pool": desired.ipamPool ?? "none" }],
      { operation: "ModifyIpPools", input: { arn: live.arn, pool: desired.ipamPool } },
      { ipamPool: desired.ipamPool },
    );
    // AWS keeps IPv6 on while a listener uses an IPv6 group, so the IPv4 groups take over first.
    const attached = groupsOf([live]);
    const usesIpv6 = diffInput.live.targetGroups.some(
      (group) => group.ipAddressType === "ipv6" && attached.has(group.arn),
    );
    const addresses = usesIpv6 && desired.ipAddressType === "ipv4" ? [] : setAddresses(desired, live);
    const settings = [...setSecurityGroups(diffInput, desired, live), ...addresses];
    return desired.ipamPool ? [...settings, ...setPool] : [...setPool, ...settings];
  });
}
