// Puts the rules that routes keep among those that the other routes specify.

import { type ObjectRef, refOf } from "../../../../api/ref.ts";
import { filterRecord, groupBy, unique } from "../../../../common/collections.ts";
import type { DesiredListener, DesiredRule, DesiredStack } from "../../../model/desired.ts";
import { hostsOf } from "../../../model/hosts.ts";
import { certificatesOn, type LiveListener } from "../../../model/live.ts";
import { memberKey } from "../../../model/objects.ts";
import { authenticationOf, forwards, groupsOf, matchKey, type Routing } from "../../../model/routing.ts";
import type { Tags } from "../../../model/stack-id.ts";
import { tryOrUndefined } from "../../attempt.ts";
import type { TranslationContext } from "../../context.ts";
import { certificatesForHost } from "../../shared/certificate-discovery.ts";
import { certificatesOf } from "../../shared/certificates.ts";
import { compareConditions } from "../precedence.ts";
import type { LiveRoute } from "./live-routes.ts";

export interface KeptRule {
  readonly live: LiveRoute;
  readonly owner: ObjectRef;
  /** As it is to be, which may be narrower. */
  readonly routing: Pick<Routing, "conditions" | "actions">;
}

interface Keeping {
  readonly kept: readonly KeptRule[];
  /** The routes, by `memberKey`, whose present specs are not to be applied. */
  readonly setAside: ReadonlySet<string>;
  readonly liveListeners: readonly LiveListener[];
  readonly ownedTags: readonly string[];
  readonly gateway: ObjectRef;
  readonly context: TranslationContext;
}

const ownTags = (tags: Tags, { ownedTags }: Keeping): Tags =>
  filterRecord(tags, (key, value) => ownedTags.includes(`${key}=${value}`));

/** Certificates are discovered for the hosts that routes name now, which need not be those of the rules that they keep. */
function certificatesFor(listener: DesiredListener, kept: readonly KeptRule[], { context }: Keeping): string[] {
  const isOwn = (arn: string): boolean => context.live.certificates?.some((one) => one.arn === arn) ?? false;
  return kept.flatMap(({ live }) => {
    const leaving = certificatesOn(live.listener).filter((arn) => !listener.certificates.includes(arn) && !isOwn(arn));
    if (leaving.length === 0 || listener.protocol !== "HTTPS") return [];
    return (hostsOf(live.conditions) ?? []).flatMap((host) => {
      const covering = tryOrUndefined(() => certificatesForHost(host, context))?.map(({ arn }) => arn) ?? leaving;
      const isCovered = covering.some((arn) => listener.certificates.includes(arn));
      return isCovered ? [] : leaving.filter((arn) => covering.includes(arn));
    });
  });
}

function withKeptRules(listener: DesiredListener, keeping: Keeping): DesiredListener {
  const liveRules = keeping.liveListeners.find(({ port }) => port === listener.port)?.rules ?? [];
  const kept = keeping.kept.filter(({ live }) => live.listener.port === listener.port);
  const others = liveRules.filter(({ arn }) => !kept.some(({ live }) => live.arn === arn));
  const pool = groupBy(others, ({ conditions }) => matchKey(conditions));
  const placed = listener.rules
    .filter(({ owner }) => !keeping.setAside.has(memberKey(owner)))
    .map((rule) => ({ rule, priority: pool.get(matchKey(rule.conditions))?.shift()?.priority ?? Infinity }));
  for (const { live, owner, routing } of kept) {
    // Only an HTTPS listener takes a login, and the rule must not serve without it.
    if (authenticationOf(routing.actions) && listener.protocol !== "HTTPS") continue;
    const rule: DesiredRule = {
      ...routing,
      transforms: live.transforms,
      owner: refOf(owner),
      tags: ownTags(live.tags, keeping),
    };
    // Conditions show a rule's precedence only roughly, so they decide only against rules that are new.
    const earliest = placed.findLastIndex(({ priority }) => priority < live.priority) + 1;
    const index = placed.findIndex(
      (other, at) =>
        at >= earliest && (other.priority < Infinity || compareConditions(rule.conditions, other.rule.conditions) <= 0),
    );
    placed.splice(index < 0 ? placed.length : index, 0, { rule, priority: live.priority });
  }
  const certificates = unique([...listener.certificates, ...certificatesFor(listener, kept, keeping)]);
  return { ...listener, certificates, rules: placed.map(({ rule }) => rule) };
}

/** Its protocol must suit its target groups, so a listener is kept whole. */
function keptListener({ live: { listener }, owner, routing }: KeptRule, keeping: Keeping): DesiredListener {
  const { port, protocol, sslPolicy, alpnPolicy, attributes = {} } = listener;
  // By its reference, an imported certificate is still renewed.
  const referenceTo = (arn: string): string =>
    keeping.context.live.certificates?.find((one) => one.arn === arn)?.resourceId ?? arn;
  return {
    ...{ resourceId: String(port), port, protocol, sslPolicy, alpnPolicy, attributes },
    certificates: certificatesOn(listener).map(referenceTo),
    defaultActions: routing.actions,
    defaultOwner: refOf(owner),
    rules: [],
    tags: ownTags(listener.tags, keeping),
  };
}

function withKeptListeners(listeners: readonly DesiredListener[], keeping: Keeping): DesiredListener[] {
  const kept = keeping.kept.filter(({ routing }) => forwards(routing.actions));
  const staying = listeners.filter(
    ({ port, defaultOwner }) =>
      !kept.some(({ live }) => live.listener.port === port) &&
      !(defaultOwner && keeping.setAside.has(memberKey(defaultOwner))),
  );
  return [...staying, ...kept.map((one) => keptListener(one, keeping))].sort((a, b) => a.port - b.port);
}

export function withKept(desired: DesiredStack, keeping: Keeping): DesiredStack {
  const balancers = desired.balancers.map((balancer) => ({
    ...balancer,
    listeners:
      balancer.type === "application"
        ? balancer.listeners.map((listener) => withKeptRules(listener, keeping))
        : withKeptListeners(balancer.listeners, keeping),
  }));
  const used = groupsOf(balancers);
  const targetGroups = desired.targetGroups.filter(
    ({ owner, resourceId }) => used.has(resourceId) || !keeping.setAside.has(memberKey(owner)),
  );
  const certificates = certificatesOf(balancers, keeping.gateway, keeping.context);
  return { ...desired, balancers, targetGroups, certificates };
}
