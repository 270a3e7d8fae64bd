import { labelValue } from "../../../api/selector.ts";
import { zoneLabel } from "../../../api/well-known.ts";
import type { Subnet } from "../../../balancing/model/facts.ts";
import { ProblemError } from "../../../balancing/model/problem-error.ts";
import { runSuspendable } from "../../../balancing/model/suspend.ts";
import { kindOf, ordinaryZone, roleTagOf, taggedFor } from "../../../balancing/sources/shared/subnets.ts";
import { isWithinAny } from "../../../balancing/targets/decide/addresses.ts";
import type { Problem } from "../../../changes/problem.ts";
import { isDefined, unique } from "../../../common/collections.ts";
import { type Command, command } from "../../../common/command.ts";
import { UserError } from "../../../common/errors.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import type { CheckContext } from "../context.ts";
import { type CheckOutput, type Finding, fromProblem, kubectl } from "../finding.ts";

/** An ALB needs this many in each subnet in order to scale. */
const fewestFree = 8;
const leastFreeShare = 0.05;
const reservedByAws = 5;

interface Network {
  readonly subnets: readonly Subnet[];
  /** Discovery prefers these to the subnets of Local Zones, Wavelength Zones and Outposts. */
  readonly ordinary: readonly Subnet[];
  readonly publicIds: ReadonlySet<string>;
}

async function readSubnets(context: CheckContext): Promise<Network> {
  const facts = (await context.balancing()).reader.facts.view(() => ({ values: 0, failures: 0 }));
  return runSuspendable(() => ({
    subnets: facts.subnets(),
    ordinary: facts.subnets().filter((subnet) => kindOf(subnet, { facts }) === ordinaryZone),
    publicIds: facts.publicSubnetIds(facts.subnets()),
  })).catch((error: unknown) => {
    throw error instanceof ProblemError ? new UserError(error.evidence) : error;
  });
}

function* nearlyFull(subnets: readonly Subnet[]): Generator<Finding<"NET003">> {
  for (const { id, zone, ipv4Cidr, freeAddresses } of subnets) {
    const size = 2 ** (32 - Number(ipv4Cidr?.split("/")[1])) - reservedByAws;
    if (!ipv4Cidr || freeAddresses >= Math.max(fewestFree, size * leastFreeShare)) continue;
    const unused = ["--filters", `Name=subnet-id,Values=${id}`, "Name=status,Values=available"];
    yield {
      code: "NET003",
      subject: { kind: "Subnet", name: id },
      evidence: `${ipv4Cidr} in ${zone} has ${countOf(freeAddresses, "free address", "free addresses")} of ${size}. Pods and nodes need them, and an ALB needs ${fewestFree} in order to scale.`,
      fix: "Move nodes or load balancers to another subnet of that zone, or delete the interfaces that nothing uses.",
      commands: [command("aws", "ec2", "describe-network-interfaces", ...unused)],
    };
  }
}

function listSubnets(vpcId: string): Command {
  const query = "Subnets[].[SubnetId,AvailabilityZone,CidrBlock,AvailableIpAddressCount]";
  const view = ["--query", query, "--output", "table"];
  return command("aws", "ec2", "describe-subnets", "--filters", `Name=vpc-id,Values=${vpcId}`, ...view);
}

/** Where the controller proposes no subnets to tag, they are the user's to choose. */
function unusable(problem: Problem, vpcId: string): Finding<"NET001"> {
  const finding = fromProblem("NET001", problem);
  if (typeof problem.remedy !== "string") return finding;
  return { ...finding, commands: [listSubnets(vpcId), kubectl("edit", problem.subject)] };
}

export async function* checkSubnets(context: CheckContext): CheckOutput<"subnets"> {
  const { stacks, skippedChecks } = await context.stacks();
  const { scope, endpointsUnread } = await context.balancing();
  yield* skippedChecks;
  const problems = stacks
    .flatMap(({ snapshot }) => snapshot.translation.problems)
    .filter(({ code }) => code === "NoUsableSubnets");
  yield* problems.map((problem) => unusable(problem, scope.vpcId));
  if (endpointsUnread) yield { unchecked: endpointsUnread };

  const { subnets, ordinary, publicIds } = await readSubnets(context);
  const nodes = scope.caches.nodes();
  const addresses = nodes.map(({ address }) => address).filter(isDefined);
  const balancers = stacks.flatMap(({ snapshot }) => snapshot.live.balancers);
  const ofBalancers = new Set(balancers.flatMap((one) => one.subnets.map(({ subnetId }) => subnetId)));
  const hasNodes = ({ ipv4Cidr }: Subnet): boolean =>
    addresses.some((address) => ipv4Cidr && isWithinAny(address, [ipv4Cidr]));
  yield* nearlyFull(subnets.filter((subnet) => ofBalancers.has(subnet.id) || hasNodes(subnet)));

  const hasSubnet = (zone: string, among: readonly Subnet[]): boolean => among.some((one) => one.zone === zone);
  const zones = unique(nodes.flatMap(({ labels }) => labelValue(labels, zoneLabel) ?? []))
    .filter((zone) => hasSubnet(zone, ordinary) || !hasSubnet(zone, subnets))
    .sort();
  for (const scheme of ["internet-facing", "internal"] as const) {
    const tag = roleTagOf(scheme);
    const isUsed = balancers.some((one) => one.scheme === scheme) || problems.some(({ about }) => about?.tag === tag);
    const tagged = taggedFor(scheme, subnets);
    const bare = zones.filter((zone) => !hasSubnet(zone, taggedFor(scheme, ordinary)));
    // With no tag anywhere, discovery uses the route tables.
    const goesByRoutes = tagged.length === 0 && scope.settings.gate("SubnetDiscoveryByReachability");
    if (!isUsed || goesByRoutes || bare.length === 0) continue;
    const isPublic = scheme === "internet-facing";
    const fitting = ordinary
      .filter(({ id }) => publicIds.has(id) === isPublic)
      .sort((a, b) => b.freeAddresses - a.freeAddresses);
    const chosen = bare.map((zone) => fitting.find((subnet) => subnet.zone === zone)?.id).filter(isDefined);
    const tagging = command("aws", "ec2", "create-tags", "--resources", ...chosen, "--tags", `Key=${tag},Value=1`);
    const planned = chosen.length < bare.length ? [listSubnets(scope.vpcId)] : [];
    yield {
      code: "NET002",
      subject: { kind: "VPC", name: scope.vpcId },
      evidence: `No subnet in ${listInWords(bare, "or")} has ${tag}, although nodes run there. An ${scheme} load balancer that discovers its subnets sends no traffic to targets there.`,
      fix: `Tag a ${isPublic ? "public" : "private"} subnet in each such zone${chosen.length < bare.length ? ", creating one where there is none" : ""}. Load balancers that exist keep their subnets until you name them.`,
      commands: chosen.length > 0 ? [tagging, ...planned] : [listSubnets(scope.vpcId)],
    };
  }
}
