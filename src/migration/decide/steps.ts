// The steps that remain. After each of them one controller at most can write, and every webhook that is called has a pod.
import { describeRef, keyOf } from "../../api/ref.ts";
import { sameValue } from "../../common/digest.ts";
import { countOf, listInWords } from "../../common/text.ts";
import {
  type Facts,
  hasRecord,
  holderOf,
  isAvailable,
  isDisabled,
  isOwnRelease,
  mayAct,
  migrationKey,
  recordedReplicas,
  type Side,
  stages,
  usesHostNetwork,
  type Values,
  webhooksOf,
} from "./facts.ts";
import { isGitOps, type Manager } from "./manager.ts";
import { needsProtection, ownedByUpstream, protectingDescription } from "./protection.ts";
import { failingOpen, hasFailClosedWebhook } from "./values.ts";

export type Direction = "apply" | "rollback";

export type Action =
  | "protect"
  | "unprotect"
  | "hold-lease"
  | "release-lease"
  | "install"
  | "configure"
  | "uninstall"
  | "start"
  | "stop"
  | "enable-webhooks"
  | "disable-webhooks"
  | "clean-up"
  | "await-ready"
  | "await-idle"
  | "await-stopped"
  | "await-lease";

export interface Step {
  readonly action: Action;
  /** Whose objects it concerns. */
  readonly side: Side;
  /** It is taken only while this side has a ready pod. */
  readonly needsReady?: Side;
}

const when = (condition: boolean, action: Action, side: Side, needsReady?: Side): Step[] =>
  condition ? [{ action, side, needsReady }] : [];

export const managerOfSide = (facts: Facts, side: Side): Manager => (facts[side] ?? facts.upstream).manager;

/** Where nothing was recorded, the default of its chart. */
export function replicasToRestore(facts: Facts, side: Side): number {
  const deployment = facts[side]?.deployment;
  const usual = side === "upstream" && facts.controller === "autoscaler" ? 1 : 2;
  return deployment?.spec?.replicas || (deployment && recordedReplicas(deployment)) || usual;
}

export const startingValues = ({ controller }: Facts, values: Values): Values =>
  controller === "load-balancers" ? failingOpen(values) : values;

function bringUp(facts: Facts, side: Side, isReplaced: boolean): Step[] {
  const workload = facts[side];
  return [
    ...when(workload !== undefined && (!workload.isRunning || hasRecord(workload)), "start", side),
    ...when(isReplaced || !isAvailable(workload), "await-ready", side),
  ];
}

const enableWebhooks = (facts: Facts, side: Side): Step[] =>
  when(webhooksOf(facts[side]).some(isDisabled), "enable-webhooks", side, side);

/** Its webhooks go first: with no pod behind them, they would refuse what they are sent. */
function bringDown(facts: Facts, side: Side, successor: Side | undefined): Step[] {
  const workload = facts[side];
  return [
    ...when(!webhooksOf(workload).every(isDisabled), "disable-webhooks", side, successor),
    ...when(workload?.isRunning === true, "stop", side, successor),
    ...when(!facts.upstream.lease.isEnabled && mayAct(workload), "await-stopped", side),
  ];
}

function towardsBallast(facts: Facts, values: Values): Step[] {
  const { upstream, ballast, ballastRelease: release } = facts;
  const isStarting = release?.labels[migrationKey] === stages.starting;
  const isUnfinished = isOwnRelease(release) && isStarting && release.status !== "deployed";
  const isOutdated = isStarting && !sameValue(release.values, startingValues(facts, values));
  const installs = !ballast || isUnfinished || isOutdated || release?.status === "uninstalling";
  const failsOpen = webhooksOf(ballast).every(({ failurePolicy }) => failurePolicy === "Ignore");
  const configures = isGitOps(managerOfSide(facts, "ballast"))
    ? facts.controller === "load-balancers" &&
      (upstream.isRunning || usesHostNetwork(upstream)) &&
      failsOpen &&
      hasFailClosedWebhook(values)
    : installs ||
      isStarting ||
      (isOwnRelease(release) && release.status !== "deployed" && (failsOpen || upstream.isRunning));

  const holder = holderOf(facts);
  const holds = !upstream.lease.isEnabled && mayAct(upstream) && holder !== "placeholder";
  const up = [
    ...bringUp(facts, "ballast", installs),
    ...enableWebhooks(facts, "ballast"),
    ...when(configures, "configure", "ballast", "ballast"),
  ];
  const handover = usesHostNetwork(upstream)
    ? [...bringDown(facts, "upstream", undefined), ...up]
    : [...up, ...bringDown(facts, "upstream", "ballast")];
  return [
    ...when(needsProtection(facts), "protect", "upstream"),
    ...when(holds, "hold-lease", "upstream"),
    ...when(installs, "install", "ballast"),
    ...handover,
    ...when(holds || holder === "placeholder", "release-lease", "upstream"),
    ...when(holder !== "ballast" || upstream.isRunning || !isAvailable(ballast), "await-lease", "ballast"),
  ];
}

function towardsUpstream(facts: Facts): Step[] {
  const { upstream, upstreamRelease, ballast, ballastRelease } = facts;
  const holder = holderOf(facts);
  const wasStopped = hasRecord(upstream) || webhooksOf(upstream).some(isDisabled);
  const hasMoved = ballast !== undefined || wasStopped;
  const up = hasMoved ? bringUp(facts, "upstream", false) : [];
  const idle = when(holder === "ballast" && isAvailable(ballast), "await-idle", "ballast");
  const webhooks = enableWebhooks(facts, "upstream");
  const handover =
    upstream.lease.isEnabled && !usesHostNetwork(upstream)
      ? [...up, ...idle, ...webhooks, ...bringDown(facts, "ballast", "upstream")]
      : [...idle, ...bringDown(facts, "ballast", undefined), ...up, ...webhooks];
  const isRemovable = ballast && isGitOps(ballast.manager) ? true : isOwnRelease(ballastRelease);
  const mayLackLease = holder !== "upstream" || !isAvailable(upstream);
  return [
    ...handover,
    ...when(holder === "placeholder", "release-lease", "upstream"),
    ...when(hasMoved && upstream.lease.isEnabled && mayLackLease, "await-lease", "upstream"),
    ...when(ballast !== undefined, "clean-up", "ballast"),
    ...when(isRemovable && !facts.isReleaseShared, "uninstall", "ballast"),
    ...when(upstreamRelease?.description === protectingDescription, "unprotect", "upstream"),
  ];
}

export function stepsFor(direction: Direction, facts: Facts, values: Values): Step[] {
  const steps = direction === "apply" ? towardsBallast(facts, values) : towardsUpstream(facts);
  // Webhooks that have no pod go first, or they would refuse the other side's pods and Service.
  const isUrgent = ({ action, side }: Step): boolean =>
    action === "disable-webhooks" && !facts[side]?.deployment.status?.availableReplicas;
  return [
    ...steps.filter(isUrgent).map(({ action, side }) => ({ action, side })),
    ...steps.filter((step) => !isUrgent(step)),
  ];
}

export const nameOfSide = (side: Side): string => (side === "ballast" ? "Ballast" : "upstream");

export function describeStep({ action, side }: Step, facts: Facts): string {
  const { controller, upstream, releaseName } = facts;
  const who = nameOfSide(side);
  const deployment = describeRef((facts[side] ?? upstream).ref);
  const release = `Helm release ${upstream.ref.namespace}/${releaseName}`;
  const lease = `Lease ${keyOf(upstream.lease)}`;
  const kept = listInWords(ownedByUpstream(facts).map(({ kind, name }) => `${kind} ${name}`));
  const balances = controller === "load-balancers";
  const descriptions: Record<Action, string> = {
    protect: `Make ${kept} outlast ${upstream.manager.description}`,
    unprotect: `Take back the revision that was added to ${upstream.manager.description}`,
    "hold-lease": `Hold ${lease} for upstream, which takes none, so that Ballast waits`,
    "release-lease": `Release ${lease}`,
    install: `Install ${release}, which waits for the Lease${balances ? " and whose webhooks fail open" : ""}`,
    configure: balances ? "Give Ballast's webhooks their failure policies" : `Mark ${release} as installed`,
    uninstall: `Uninstall ${release}`,
    start: `Scale ${deployment} to ${countOf(replicasToRestore(facts, side), "replica")}`,
    stop: `Scale ${deployment} to zero`,
    "enable-webhooks": `Turn on ${who}'s webhooks`,
    "disable-webhooks": `Turn off ${who}'s webhooks`,
    "clean-up": balances
      ? "Open the readiness gates that upstream would never open, and remove Ballast's status annotations"
      : "Remove Ballast's status annotations from the nodes",
    "await-ready": `Wait until ${who} has a ready pod`,
    "await-idle": `Wait until Ballast is ${balances ? "replacing no load balancer or target group" : "adding and removing no node"}`,
    "await-stopped": `Wait until ${who}'s pods are gone`,
    "await-lease": `Wait until ${who} holds ${lease}`,
  };
  return descriptions[action];
}
