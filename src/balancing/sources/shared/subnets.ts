import { labelValue } from "../../../api/selector.ts";
import type { About, Remedy } from "../../../changes/problem.ts";
import { groupBy, sortedBy, unique } from "../../../common/collections.ts";
import { command, joinTexts } from "../../../common/command.ts";
import { countOf, listInWords, quote } from "../../../common/text.ts";
import type { DesiredBalancer } from "../../model/desired.ts";
import type { Facts, Subnet } from "../../model/facts.ts";
import type { LiveBalancer } from "../../model/live.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { tryOrUndefined } from "../attempt.ts";
import type { TranslationContext } from "../context.ts";

export type SubnetNeeds = Pick<DesiredBalancer, "type" | "scheme" | "ipAddressType">;
type TagFilters = Readonly<Record<string, readonly string[]>>;

const fewestFreeAddresses = 8;
const clusterTagPrefix = "kubernetes.io/cluster";

const idsOf = (subnets: readonly Subnet[]): string => listInWords(subnets.map(({ id }) => id));
const unusable = (evidence: string, remedy: Remedy, about?: About): ProblemError =>
  new ProblemError("NoUsableSubnets", evidence, remedy, { about });
const lacksIpv6 = (subnet: Subnet, needs: SubnetNeeds): boolean =>
  needs.ipAddressType !== "ipv4" && subnet.ipv6Cidrs.length === 0;

export const ordinaryZone = "availability-zone";

export function kindOf(subnet: Subnet, { facts }: { facts: Pick<Facts, "zoneKinds"> }): string {
  return subnet.isOutpost ? "outpost" : (facts.zoneKinds().get(subnet.zoneId) ?? ordinaryZone);
}

/**
 * A load balancer cannot mix kinds of zone. It stays in the kind that it is in, and a new one prefers ordinary zones.
 */
function preferredKind(candidates: readonly Subnet[], context: TranslationContext): string | undefined {
  const usedIds = context.live.balancers.flatMap(({ subnets }) => subnets.map(({ subnetId }) => subnetId));
  const used = context.facts.subnets().filter(({ id }) => usedIds.includes(id));
  return [...used.map((subnet) => kindOf(subnet, context)), ordinaryZone].find((kind) =>
    candidates.some((subnet) => kindOf(subnet, context) === kind),
  );
}

function fewestZones([first]: readonly Subnet[], needs: SubnetNeeds, context: TranslationContext): number {
  const isOrdinary = !first || kindOf(first, context) === ordinaryZone;
  return needs.type === "application" && isOrdinary && !context.settings.gate("ALBSingleSubnet") ? 2 : 1;
}

/** @param origin starts a sentence about where the subnets came from */
function checkSpread(
  subnets: readonly Subnet[],
  needs: SubnetNeeds,
  context: TranslationContext,
  { origin, remedy, about }: { origin: string; remedy: string | (() => Remedy); about?: About },
): void {
  const kinds = unique(subnets.map((subnet) => kindOf(subnet, context))).sort();
  if (kinds.length > 1) {
    throw unusable(
      `${origin} ${idsOf(subnets)}, which mix ${listInWords(kinds)}.`,
      "Name subnets of one kind of zone.",
    );
  }
  const fewest = fewestZones(subnets, needs, context);
  if (subnets.length >= fewest) return;
  const found = subnets.length ? `only ${idsOf(subnets)}` : "no subnet";
  const evidence = `${origin} ${found}, and the load balancer needs ${countOf(fewest, "zone")}.`;
  throw unusable(evidence, typeof remedy === "string" ? remedy : remedy(), about);
}

/** In the order written, since addresses pair with subnets by position. A repeated name means the next of that name. */
export function namedSubnets(
  names: readonly string[],
  needs: SubnetNeeds,
  context: TranslationContext,
  label: string,
): Subnet[] {
  const all = sortedBy(context.facts.subnets(), ({ id }) => id);
  const chosen = new Set<Subnet>();
  for (const name of names) {
    const matches = all.filter((subnet) => subnet.id === name || labelValue(subnet.tags, "Name") === name);
    if (matches.length === 0) {
      const evidence = `${label}: the VPC has no subnet with the ID or Name tag ${quote(name)}.`;
      throw new ProblemError("ReferenceNotFound", evidence, "Correct it, or remove it.");
    }
    const next = matches.find((subnet) => !chosen.has(subnet));
    if (next) chosen.add(next);
  }
  const subnets = [...chosen];
  for (const [zone, sharing] of groupBy(subnets, (subnet) => subnet.zone)) {
    if (sharing.length > 1) throw unusable(`${label}: ${idsOf(sharing)} are in ${zone}.`, "Keep one in each zone.");
  }
  const ipv4Only = subnets.filter((subnet) => lacksIpv6(subnet, needs));
  if (ipv4Only.length > 0) {
    const evidence = `${label}: ${needs.ipAddressType} needs an IPv6 range in ${idsOf(ipv4Only)}.`;
    throw unusable(evidence, "Add one, name other subnets, or use ipv4.");
  }
  checkSpread(subnets, needs, context, { origin: `${label} names`, remedy: "Name a subnet in another zone." });
  return subnets;
}

/** One eligible subnet in each zone, by rising ID, and a sentence on each that was passed over. */
function oneInEachZone(
  candidates: readonly Subnet[],
  needs: SubnetNeeds,
  context: TranslationContext,
): { chosen: Subnet[]; passedOver: string } {
  const { settings } = context;
  const isOurs = (subnet: Subnet): boolean => Object.hasOwn(subnet.tags, `${clusterTagPrefix}/${settings.cluster}`);
  const isForOthers = (subnet: Subnet): boolean =>
    settings.gate("SubnetsClusterTagCheck") &&
    !isOurs(subnet) &&
    Object.keys(subnet.tags).some((key) => key.startsWith(clusterTagPrefix));
  const kind = preferredKind(
    candidates.filter((subnet) => !isForOthers(subnet)),
    context,
  );
  const flawOf = (subnet: Subnet): string | undefined => {
    if (isForOthers(subnet)) return "is tagged only for other clusters";
    if (kind && kindOf(subnet, context) !== kind) return `is of the kind ${kindOf(subnet, context)}, not ${kind}`;
    if (subnet.freeAddresses < fewestFreeAddresses) return `has fewer than ${fewestFreeAddresses} free addresses`;
    return lacksIpv6(subnet, needs) ? "has no IPv6 range" : undefined;
  };
  const sorted = sortedBy(candidates, ({ id }) => id);
  const eligible = sorted.filter((subnet) => !flawOf(subnet));
  const best = [...groupBy(eligible, ({ zone }) => zone).values()].map((zone) => zone.find(isOurs) ?? zone[0]);
  const flaws = sorted.filter(flawOf).map((subnet) => `${subnet.id} ${flawOf(subnet)}`);
  const sharing = sorted.some(isForOthers)
    ? `To use another cluster's subnet, tag it ${clusterTagPrefix}/${settings.cluster}=shared. `
    : "";
  return {
    chosen: eligible.filter((subnet) => best.includes(subnet)),
    passedOver: flaws.length ? `${listInWords(flaws, "and", 4)}. ${sharing}` : "",
  };
}

/** As in EC2's filters, where `*` stands for any text. */
function matchesFilter(value: string, pattern: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return value === pattern;
  let at = value.startsWith(first) ? first.length : -1;
  for (const part of rest) {
    const found = at < 0 ? -1 : value.indexOf(part, at);
    at = found < 0 ? -1 : found + part.length;
  }
  return at >= 0 && value.slice(at).endsWith(last);
}

function withTags(subnets: readonly Subnet[], filters: TagFilters): Subnet[] {
  return subnets.filter((subnet) =>
    Object.entries(filters).every(([key, patterns]) => {
      const value = labelValue(subnet.tags, key);
      return value !== undefined && patterns.some((pattern) => matchesFilter(value, pattern));
    }),
  );
}

/** @param holder what has the filters, in its `field` */
export function selectedSubnets(
  filters: TagFilters,
  needs: SubnetNeeds,
  context: TranslationContext,
  holder: string,
  field: string,
): Subnet[] {
  const { chosen, passedOver } = oneInEachZone(withTags(context.facts.subnets(), filters), needs, context);
  const remedy = `${passedOver}Tag more subnets, or change ${field}.`;
  checkSpread(chosen, needs, context, { origin: `The subnet tags of ${holder} select`, remedy });
  return chosen;
}

export function roleTagOf(scheme: SubnetNeeds["scheme"]): string {
  return `kubernetes.io/role/${scheme === "internet-facing" ? "elb" : "internal-elb"}`;
}

export function taggedFor(scheme: SubnetNeeds["scheme"], subnets: readonly Subnet[]): Subnet[] {
  return withTags(subnets, { [roleTagOf(scheme)]: ["", "1"] });
}

/** @param setting where subnets can be named instead */
export function discoveredSubnets(
  needs: SubnetNeeds,
  context: TranslationContext,
  setting = "the subnets annotation",
): Subnet[] {
  const { facts, settings } = context;
  const isPublic = needs.scheme === "internet-facing";
  const roleTag = roleTagOf(needs.scheme);
  const all = facts.subnets();
  let candidates = taggedFor(needs.scheme, all);
  if (candidates.length === 0 && settings.gate("SubnetDiscoveryByReachability")) {
    const publicIds = facts.publicSubnetIds(all);
    candidates = all.filter(({ id }) => publicIds.has(id) === isPublic);
  }
  const { chosen, passedOver } = oneInEachZone(candidates, needs, context);
  checkSpread(chosen, needs, context, {
    origin: `Discovery for an ${needs.scheme} load balancer finds`,
    remedy: () => joinTexts([passedOver, taggingRemedy(chosen, needs, context, setting)], ""),
    about: { tag: roleTag },
  });
  return chosen;
}

/** Proposes a subnet in each zone that has none, by its route table. */
function taggingRemedy(
  found: readonly Subnet[],
  needs: SubnetNeeds,
  context: TranslationContext,
  setting: string,
): Remedy {
  const all = context.facts.subnets();
  const isPublic = needs.scheme === "internet-facing";
  const publicIds = tryOrUndefined(() => context.facts.publicSubnetIds(all));
  const fitting = all.filter(
    ({ id, zone }) => publicIds?.has(id) === isPublic && found.every((one) => one.zone !== zone),
  );
  const proposed = oneInEachZone([...found, ...fitting], needs, context).chosen;
  const tag = roleTagOf(needs.scheme);
  const lead = `Name subnets in ${setting}, or tag a ${isPublic ? "public" : "private"} one in each zone`;
  if (proposed.length < fewestZones(proposed, needs, context)) return `${lead} with ${tag}=1, creating it if need be.`;
  const ids = proposed.filter((subnet) => taggedFor(needs.scheme, [subnet]).length === 0).map(({ id }) => id);
  return [`${lead}: `, command("aws", "ec2", "create-tags", "--resources", ...ids, "--tags", `Key=${tag},Value=1`)];
}

/** A load balancer that stays keeps its subnets, whatever has been tagged since. */
export function keptSubnetIds(
  live: LiveBalancer | undefined,
  desired: Pick<DesiredBalancer, "scheme" | "schemeIsStated">,
): string[] | undefined {
  const stays = live && (live.scheme === desired.scheme || !desired.schemeIsStated);
  return stays ? live.subnets.map(({ subnetId }) => subnetId).sort() : undefined;
}

/** With `--add-discovered-subnets`, the kept subnets and one in each zone that they lack. None is ever swapped. */
export function withNewZones(kept: readonly string[], needs: SubnetNeeds, context: TranslationContext): string[] {
  if (!context.settings.flag("add-discovered-subnets")) return [...kept];
  const present = context.facts.subnets().filter(({ id }) => kept.includes(id));
  if (present.length < kept.length) return [...kept];
  try {
    const added = discoveredSubnets(needs, context).filter(({ zone }) => present.every((one) => one.zone !== zone));
    checkSpread([...present, ...added], needs, context, { origin: "The load balancer would have", remedy: "" });
    return [...kept, ...added.map(({ id }) => id)].sort();
  } catch (error) {
    // A load balancer that works does not depend on discovery.
    if (error instanceof ProblemError && error.code !== "FactUnreadable") return [...kept];
    throw error;
  }
}

/**
 * For a load balancer whose subnets nothing names.
 * @param hasAddresses they pair with subnets by position, and so leave no room for another
 */
export function keptOrDiscoveredSubnets(
  live: LiveBalancer | undefined,
  needs: SubnetNeeds & Pick<DesiredBalancer, "schemeIsStated">,
  { hasAddresses, setting }: { readonly hasAddresses: boolean; readonly setting?: string },
  context: TranslationContext,
): Subnet[] {
  const kept = keptSubnetIds(live, needs);
  if (!kept) return discoveredSubnets(needs, context, setting);
  const ids = hasAddresses ? kept : withNewZones(kept, needs, context);
  return namedSubnets(ids, needs, context, "The load balancer in use");
}
