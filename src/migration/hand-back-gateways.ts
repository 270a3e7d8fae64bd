// Gateways that upstream would open to more clients than Ballast does, or fail as a whole.
import { kubectl } from "../api/kubectl.ts";
import { describeRef } from "../api/ref.ts";
import { pausedAnnotation } from "../api/well-known.ts";
import { concernsRouteOf } from "../balancing/model/access.ts";
import type { ClusterView } from "../balancing/model/cluster-view.ts";
import type { GatewayObject, RouteObject } from "../balancing/model/gateway-objects.ts";
import { memberKey } from "../balancing/model/objects.ts";
import { everyIpv4 } from "../balancing/model/ranges.ts";
import { forwards } from "../balancing/model/routing.ts";
import type { Translation } from "../balancing/model/translation.ts";
import { isSet } from "../balancing/sources/annotations/own.ts";
import { tryOrUndefined } from "../balancing/sources/attempt.ts";
import { ProblemCollector } from "../balancing/sources/context.ts";
import { type Claim, claimOf } from "../balancing/sources/gateway/classes.ts";
import { configurationOf } from "../balancing/sources/gateway/config/index.ts";
import { configurationsOf } from "../balancing/sources/gateway/filters.ts";
import { resolveGateway } from "../balancing/sources/gateway/resolve.ts";
import type { BalancingDeps } from "../balancing/stacks/deps.ts";
import type { Blocker } from "./decide/blockers.ts";

const code = "NotServedByUpstream";

interface Served {
  readonly gateway: GatewayObject;
  readonly claim: Claim;
  readonly translation: Translation;
  readonly view: ClusterView;
}

function ofPrefixLists({ gateway, claim, translation, view }: Served): Blocker[] {
  const context = { view, collector: new ProblemCollector() };
  const fields = tryOrUndefined(() => configurationOf(gateway, claim.gatewayClass, claim.behaviour, context).fields);
  const holder = fields?.holderOf("securityGroupPrefixes");
  const inbound = translation.desired?.securityGroup?.inbound ?? [];
  const isClosed = inbound.length > 0 && !inbound.some(({ source }) => source === everyIpv4);
  if (!holder || fields?.has("sourceRanges") || !isClosed) return [];
  return [
    {
      code,
      subject: gateway,
      evidence: `It admits only the securityGroupPrefixes of ${describeRef(holder)}. Upstream would admit ${everyIpv4} beside them.`,
      fix: "Set sourceRanges to [] there.",
      commands: [kubectl("edit", holder)],
    },
  ];
}

const hasLogin = (route: RouteObject, { gateways }: ClusterView): boolean =>
  (route.spec.rules ?? [])
    .flatMap((rule) => (rule.backendRefs?.length ? configurationsOf(rule) : []))
    .flatMap((name) => gateways.listenerRuleConfiguration(route.namespace, name)?.spec.actions ?? [])
    .some(({ type }) => /^(authenticate|jwt)-/.test(type ?? ""));

function ofLogins({ gateway, claim, translation, view }: Served): Blocker[] {
  const listeners = translation.desired?.balancers.flatMap((balancer) => balancer.listeners) ?? [];
  const plain = resolveGateway(gateway, claim, view).ports.filter(({ protocol }) => protocol === "HTTP");
  return plain.flatMap(({ port, routes }) =>
    routes.flatMap(({ route }): Blocker[] => {
      const rules = listeners.find((listener) => listener.port === port)?.rules ?? [];
      const isClosed = rules.some((rule) => concernsRouteOf(route, rule) && !forwards(rule.actions));
      if (!isClosed || !hasLogin(route, view)) return [];
      return [
        {
          code,
          subject: route,
          evidence: `Upstream would serve it without its authentication on HTTP port ${port} of ${describeRef(gateway)}.`,
          fix: "Attach the route to HTTPS listeners only, with sectionName in its parentRefs.",
          commands: [kubectl("edit", route)],
        },
      ];
    }),
  );
}

function ofRefusedRoutes({ gateway, translation: { desired, contributors = [], valid, problems } }: Served): Blocker[] {
  // What this command may not read says nothing about the route.
  const unread = problems.flatMap((problem) => (problem.code === "FactUnreadable" ? memberKey(problem.subject) : []));
  return (desired ? contributors : [])
    .filter(
      (route) => !valid.has(memberKey(route)) && !unread.includes(memberKey(route)) && !isSet(route, pausedAnnotation),
    )
    .map((route) => ({
      code,
      subject: route,
      evidence: `Ballast does not apply it as it is written. Upstream would either do so, or stop applying all of ${describeRef(gateway)}.`,
      fix: "Correct what its Warning names, or delete it.",
      commands: [kubectl("describe", route)],
    }));
}

export function gatewayBlockers(translation: Translation, { objects: { view }, settings }: BalancingDeps): Blocker[] {
  const gateway = translation.report?.gateway;
  const claim = gateway && claimOf(gateway, view, settings);
  if (!gateway || !claim) return [];
  return [ofPrefixLists, ofLogins, ofRefusedRoutes].flatMap((check) => check({ gateway, claim, translation, view }));
}
