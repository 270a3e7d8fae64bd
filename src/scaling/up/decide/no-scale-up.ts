import { formatTime } from "../../../api/time.ts";
import { allowActions } from "../../../aws/remedies.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import { countOf, listInWords, shellWord } from "../../../common/text.ts";
import { describeMisfit } from "../../fit/index.ts";
import type { NodeGroup } from "../../groups/decide/group.ts";
import type { Strike } from "../../launches/decide/record.ts";
import type { Offer } from "./group-candidate.ts";
import type { Situation } from "./input.ts";
import type { Cart } from "./planned-capacity.ts";
import type { Demand } from "./pod-groups.ts";
import type { Detour, Refusal } from "./skip-reason.ts";

/** Why one group buys nothing for a pod in some of its zones. */
export interface Reason {
  readonly group: string;
  readonly zones: readonly string[];
  readonly refusal: Refusal;
  /** A clause. */
  readonly why: string;
  /** Sentences, each of which would do by itself. */
  readonly remedies: readonly string[];
}

export interface Explanation {
  readonly evidence: string;
  readonly remedy: string;
  readonly reasons: readonly Reason[];
}

type Wording = Pick<Reason, "why" | "remedies">;

const mostReasons = 8;
const mostRemedies = 4;

function raiseMaximum({ name, maxSetBy, managed, minSize }: NodeGroup, size: number): string {
  const lead = `Raise the maximum of ${name} to ${size}`;
  if (maxSetBy === "flag") return `${lead}: ${shellWord(`--nodes=${minSize}:${size}:${name}`)}.`;
  if (managed === undefined) {
    return `${lead}: aws autoscaling update-auto-scaling-group --auto-scaling-group-name ${shellWord(name)} --max-size ${size}.`;
  }
  const target = `--cluster-name ${shellWord(managed.cluster)} --nodegroup-name ${shellWord(managed.nodegroup)}`;
  return `${lead}: aws eks update-nodegroup-config ${target} --scaling-config maxSize=${size}.`;
}

export function suspendRebalancing({ name }: NodeGroup): string {
  return `Suspend rebalancing: aws autoscaling suspend-processes --auto-scaling-group-name ${shellWord(name)} --scaling-processes AZRebalance.`;
}

function wordDetour({ group, ban }: Offer, detour: Detour): Wording {
  if (detour === "rebalancing") {
    return {
      why: "AZRebalance would undo a launch unless the other zones keep up",
      remedies: [suspendRebalancing(group)],
    };
  }
  if (ban && ban.actions.length > 0) {
    const actions = unique(["autoscaling:LaunchInstances", "ec2:CreateFleet", ...ban.actions]);
    return { why: "Ballast's role may not launch into a chosen zone", remedies: [allowActions(actions)] };
  }
  const why = `the group cannot launch into a chosen zone (${group.cannotLaunchInZone ?? ban?.message})`;
  return { why, remedies: ["Give the zone a group of its own."] };
}

function wordStrike({ count, why, until }: Strike, { policy }: Situation): Wording {
  const budget = count < policy.maxFruitless ? "" : ", which uses up --max-fruitless-launches";
  return {
    why: `${countOf(count, "launch", "launches")} for this workload did not help${budget} (${why}). The next is not before ${formatTime(until)}`,
    remedies: [
      "Mend the cause. Editing the group's launch template or template tags, or the pod's requests, ends the wait.",
    ],
  };
}

function word(refusal: Refusal, offer: Offer, situation: Situation): Wording {
  const { group } = offer;
  switch (refusal.kind) {
    case "misfit":
      return { why: describeMisfit(refusal.misfit), remedies: [] };
    case "unavailable":
      return { why: refusal.why, remedies: [`Mend group ${group.name}, or add another that suits the pod.`] };
    case "backoff": {
      const { why, code, until } = refusal.backoff;
      const remedies = ["Wait for the retry, or add a group with other instance types."];
      return { why: `a launch failed (${code}: ${why}), and is not tried again before ${formatTime(until)}`, remedies };
    }
    case "paddedBefore": {
      const { why, remedies } = wordDetour(offer, "unnamed");
      return { why: `${why}, and buying spare nodes did not reach it before (${refusal.backoff.why})`, remedies };
    }
    case "fruitless": {
      const { why, remedies } = wordStrike(refusal.strike, situation);
      return { why, remedies: refusal.strike.aimless ? wordDetour(offer, "unnamed").remedies : remedies };
    }
    case "maximum": {
      const raise = raiseMaximum(group, refusal.needed);
      if (!refusal.detour) return { why: `it would exceed its maximum of ${group.maxSize}`, remedies: [raise] };
      const { why, remedies } = wordDetour(offer, refusal.detour);
      const cost = `so it takes up to ${refusal.launches} launches, which would exceed the maximum of ${group.maxSize}`;
      return { why: `${why}, ${cost}`, remedies: [...remedies, raise] };
    }
    case "surplus": {
      const { why, remedies } = wordDetour(offer, refusal.detour);
      const cost = `so it takes up to ${countOf(refusal.surplus, "spare node")}, and ${situation.policy.maxSurplus} are allowed`;
      return { why: `${why}, ${cost}`, remedies: [...remedies, `Set --max-surplus-nodes=${refusal.surplus}.`] };
    }
    case "rolling": {
      const { why, remedies } = wordDetour(offer, "unnamed");
      return { why: `${why}, and no spare nodes are bought while ${group.rolling}`, remedies };
    }
    case "clusterLimit":
      return { why: `the cluster would exceed --${refusal.flag}`, remedies: [`Raise --${refusal.flag}.`] };
    case "unserved":
      return { why: "its load balancer would not reach the pod there", remedies: [] };
    case "later":
      return { why: "earlier launches must land first", remedies: [] };
  }
}

function reasonsOf(situation: Situation, offer: Offer, demand: Demand, cart: Cart): Reason[] {
  const { name, zones, cannotGrow } = offer.group;
  if (offer.templates.length === 0) {
    const refusal: Refusal = { kind: "unavailable", why: cannotGrow ?? "its nodes are unknown" };
    return [{ group: name, zones, refusal, ...word(refusal, offer, situation) }];
  }
  const worded = offer
    .answers(demand, cart, true)
    .flatMap(({ zone, answer }) =>
      answer.kind === "slot" ? [] : [{ zone, refusal: answer, ...word(answer, offer, situation) }],
    );
  return [...groupBy(worded, ({ why }) => why).values()].flatMap((same) =>
    same.slice(0, 1).map(({ zone: _, ...reason }) => ({ ...reason, group: name, zones: same.map(({ zone }) => zone) })),
  );
}

/** Why no group buys a node for a demand. What the user can mend comes first. */
export function explain(situation: Situation, offers: readonly Offer[], demand: Demand, cart: Cart): Explanation {
  const obstacle = situation.state.judge(demand.sample.shape).obstacle();
  if (obstacle) {
    const remedy = obstacle.reason === "claim" ? "Mend the claim." : "Size a group for it by other means.";
    return { evidence: `No new node would help: ${describeMisfit(obstacle)}.`, remedy, reasons: [] };
  }
  if (offers.length === 0) {
    const remedy = "Check --nodes, --node-group-auto-discovery and the groups' tags.";
    return { evidence: "No node group was found.", remedy, reasons: [] };
  }
  const reasons = offers
    .flatMap((offer) => reasonsOf(situation, offer, demand, cart))
    .sort((a, b) => Math.sign(b.remedies.length) - Math.sign(a.remedies.length));
  const lines = [...groupBy(reasons, ({ why }) => why)].map(([why, same]) => {
    const places = same.map(({ group, zones }) =>
      same.length > 1 && zones.length > 1 ? `${group} (${zones.join(", ")})` : `${group} in ${listInWords(zones)}`,
    );
    return `${same.length > 1 ? "Groups" : "Group"} ${listInWords(places)}: ${why}.`;
  });
  const more =
    lines.length > mostReasons ? [`Other groups give ${countOf(lines.length - mostReasons, "more reason")}.`] : [];
  const remedies = unique(reasons.flatMap((reason) => reason.remedies)).slice(0, mostRemedies);
  return {
    evidence: ["No group can add a node for this pod.", ...lines.slice(0, mostReasons), ...more].join(" "),
    remedy: remedies.join(" Or: ") || "Change what the pod asks for, or add a group that offers it.",
    reasons,
  };
}
