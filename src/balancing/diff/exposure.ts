// A stack's listeners as clients meet them, in one shape for what is live and what is desired.

import type { BindingNetworking } from "../../api/binding.ts";
import type { ObjectRef } from "../../api/ref.ts";
import { unique } from "../../common/collections.ts";
import type {
  DesiredBalancer,
  DesiredListener,
  IngressPermission,
  MutualAuthentication,
  Scheme,
} from "../model/desired.ts";
import type { LiveBalancer, LiveListener, LiveStack } from "../model/live.ts";
import { everyIpv4 } from "../model/ranges.ts";
import { type Action, type Condition, groupsForwardedTo } from "../model/routing.ts";
import { resourceIds } from "../model/stack-id.ts";
import type { DiffInput } from "./input.ts";
import { pairBalancers } from "./pairing.ts";
import type { LiveBinding } from "./step.ts";

export interface ExposedRule {
  /** None for the default actions. */
  readonly conditions: readonly Condition[];
  readonly actions: readonly Action[];
  readonly owner?: ObjectRef;
  /** What it forwards to, in words that are the same for a live and a desired rule. */
  readonly backend?: string;
}

export interface Exposure {
  readonly scheme: Scheme;
  readonly port: number;
  /** CIDRs, prefix lists, and security groups of the user's own, whose rules are not read. */
  readonly sources: readonly string[];
  readonly isEncrypted: boolean;
  readonly tlsPolicy?: string;
  readonly trustStore?: string;
  readonly webAcl?: string;
  /** By priority, with the default actions last. */
  readonly rules: readonly ExposedRule[];
}

type Listener = Pick<DesiredListener, "port" | "protocol" | "sslPolicy" | "mutualAuthentication" | "defaultActions"> & {
  readonly rules: readonly ExposedRule[];
  readonly defaultOwner?: ObjectRef;
};
type Balancer = Pick<DesiredBalancer, "resourceId" | "scheme" | "securityGroups" | "webAcl"> & {
  readonly listeners: readonly Listener[];
};

/** What the IDs in a stack's load balancers stand for. */
interface References {
  /** Undefined for a group of the user's own. */
  inbound(securityGroup: string): readonly IngressPermission[] | undefined;
  resourceId(targetGroup: string): string;
  nodeRules(targetGroup: string): BindingNetworking | undefined;
  /** The port of the application load balancer behind a group of the frontend. */
  portBehind(targetGroup: string): number | undefined;
}

export const admitsPort = ({ protocol, fromPort, toPort }: IngressPermission, port: number): boolean =>
  protocol === "-1" || (!protocol.startsWith("icmp") && fromPort <= port && port <= toPort);

export const trustStoreOf = (mutual: MutualAuthentication | undefined): string | undefined =>
  mutual?.mode === "verify" ? mutual.trustStoreArn : undefined;

function sourcesOf({ securityGroups }: Balancer, listener: Listener, references: References): string[] {
  const ofGroup = (id: string): string[] =>
    references.inbound(id)?.flatMap((one) => (admitsPort(one, listener.port) ? one.source : [])) ?? [id];
  if (securityGroups.length > 0) return unique(securityGroups.flatMap(ofGroup)).sort();
  // Only the nodes' rules stand in the way of a network load balancer without security groups.
  const ranges = groupsForwardedTo(listener.defaultActions)
    .flatMap((group) => references.nodeRules(group)?.ingress ?? [])
    .flatMap(({ from }) => from.flatMap(({ ipBlock }) => ipBlock?.cidr ?? []));
  return ranges.length > 0 ? unique(ranges).sort() : [everyIpv4];
}

function exposuresOf(balancers: readonly Balancer[], references: References): Exposure[] {
  const isMain = ({ resourceId }: Balancer): boolean => resourceId === resourceIds.balancer;
  // During a replacement there are two.
  const mainOf = (balancer: Balancer): Balancer | undefined => (isMain(balancer) ? balancer : balancers.find(isMain));
  return balancers.flatMap((balancer) =>
    balancer.listeners.flatMap((listener): Exposure[] => {
      const main = mainOf(balancer);
      const [group = ""] = groupsForwardedTo(listener.defaultActions);
      const inner =
        balancer === main ? listener : main?.listeners.find(({ port }) => port === references.portBehind(group));
      if (!inner) return [];
      const byDefault = { conditions: [], actions: inner.defaultActions, owner: inner.defaultOwner };
      const rules = [...inner.rules, byDefault].map(({ conditions, actions, owner }) => {
        const backend = groupsForwardedTo(actions).map(references.resourceId).sort().join();
        return { conditions, actions, owner, backend };
      });
      const isEncrypted = inner.protocol === "HTTPS" || inner.protocol === "TLS";
      return [
        {
          scheme: balancer.scheme,
          port: listener.port,
          sources: sourcesOf(balancer, listener, references),
          isEncrypted,
          tlsPolicy: isEncrypted ? inner.sslPolicy : undefined,
          trustStore: isEncrypted ? trustStoreOf(inner.mutualAuthentication) : undefined,
          webAcl: main?.webAcl === "none" ? undefined : main?.webAcl,
          rules,
        },
      ];
    }),
  );
}

export function liveExposures(
  live: LiveStack & { readonly bindings?: readonly LiveBinding[] },
  balancers: readonly LiveBalancer[],
  backendGroupId: string | undefined,
): Exposure[] {
  const resourceIdsByArn = new Map(live.targetGroups.map(({ arn, resourceId }) => [arn, resourceId]));
  return exposuresOf(balancers, {
    resourceId: (arn) => resourceIdsByArn.get(arn) ?? arn,
    inbound: (id) => (id === backendGroupId ? [] : live.securityGroups.find((group) => group.id === id)?.inbound),
    nodeRules: (arn) => live.bindings?.find(({ spec }) => spec.targetGroupARN === arn)?.spec.networking,
    portBehind: (arn) => live.targetGroups.find((group) => group.arn === arn)?.balancerTargets?.[0]?.port,
  });
}

/** The load balancers that stand for the desired ones, or that are about to be replaced by them. */
export const currentBalancers = (diffInput: DiffInput): LiveBalancer[] =>
  pairBalancers(diffInput).flatMap(({ live, predecessors }) => live ?? predecessors[0] ?? []);

export function desiredExposures(diffInput: DiffInput): Exposure[] {
  const { securityGroup, targetGroups } = diffInput.desired;
  const balancers = pairBalancers(diffInput).map(({ desired, live }, index): Balancer => {
    const explicit = diffInput.desired.balancers[index];
    const liveOn = (port: number): LiveListener | undefined => live?.listeners.find((one) => one.port === port);
    return {
      ...desired,
      // A replacement that needs confirmation is still what the objects specify.
      scheme: explicit?.schemeIsStated ? explicit.scheme : desired.scheme,
      webAcl: desired.webAcl ?? live?.webAcl,
      listeners: desired.listeners.map((listener) => ({
        ...listener,
        mutualAuthentication: listener.mutualAuthentication ?? liveOn(listener.port)?.mutualAuthentication,
      })),
    };
  });
  const own = new Map<string | undefined, readonly IngressPermission[]>([
    [resourceIds.managedSecurityGroup, securityGroup?.inbound ?? []],
    [resourceIds.backendSecurityGroup, []],
    [diffInput.backendGroupId, []],
  ]);
  const groups = new Map(targetGroups.map((group) => [group.resourceId, group]));
  return exposuresOf(balancers, {
    resourceId: (ref) => ref,
    inbound: (ref) => own.get(ref),
    nodeRules: (ref) => groups.get(ref)?.binding?.networking,
    portBehind: (ref) => groups.get(ref)?.balancerPort,
  });
}
