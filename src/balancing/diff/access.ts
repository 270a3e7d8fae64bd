// Compares who can reach each route, before and after.

import { isDefined } from "../../common/collections.ts";
import { canonicalJson } from "../../common/digest.ts";
import { listInWords } from "../../common/text.ts";
import type { AccessChange, AccessKind } from "../model/access.ts";
import { isDeletion } from "../model/desired.ts";
import { isHostOrPath, isImplied } from "../model/overlap.ts";
import { everyIpv4, notWithin } from "../model/ranges.ts";
import { type Condition, forwards, matchKey, needsAuthentication } from "../model/routing.ts";
import { describeConditions } from "./describe.ts";
import { currentBalancers, desiredExposures, type ExposedRule, type Exposure, liveExposures } from "./exposure.ts";
import type { DiffInput } from "./input.ts";

/** One way in which a route's requests reach a backend. */
interface Path {
  readonly listener: Exposure;
  readonly rule: ExposedRule;
  /** What the rule asks of a request, beside its host and path. */
  readonly conditions: readonly Condition[];
}

/** Something that one path lets through and another does not, in words for when it is gained and when it is lost. */
interface Opening {
  readonly kind: AccessKind;
  readonly gained: string;
  readonly lost?: string;
}

const hostAndPath = ({ conditions }: ExposedRule): Condition[] => conditions.filter(isHostOrPath);
const routeOf = (rule: ExposedRule): string => matchKey(hostAndPath(rule));
const describeSources = (sources: readonly string[]): string => listInWords(sources, "and", 4) || "nowhere";

function pathsTo(route: readonly Condition[], listeners: readonly Exposure[]): Path[] {
  const paths: Path[] = [];
  for (const listener of listeners) {
    for (const rule of listener.rules) {
      if (!rule.conditions.every((condition) => !isHostOrPath(condition) || isImplied(condition, route))) continue;
      const conditions = rule.conditions.filter((condition) => !isHostOrPath(condition));
      if (forwards(rule.actions)) paths.push({ listener, rule, conditions });
      if (conditions.length === 0) break;
    }
  }
  return paths;
}

/**
 * By the lowest version of TLS that a policy's name states, and then by its year. Without TLS it compares with none.
 */
function strengthOf(policy: string | undefined): number {
  if (policy === undefined) return Number.NaN;
  return Number(/-1-([0-3])\b/.exec(policy)?.[1] ?? 0) * 10_000 + Number(/-(20\d\d)-/.exec(policy)?.[1] ?? 0);
}

function listenerOpenings(wide: Exposure, narrow: Exposure): (Opening | false)[] {
  const sources = notWithin(wide.sources, narrow.sources);
  const { port, tlsPolicy } = wide;
  const rest = describeSources(narrow.sources);
  return [
    wide.scheme === "internet-facing" &&
      narrow.scheme === "internal" && {
        kind: "scheme",
        gained: "becomes reachable from the internet",
        lost: "is no longer reachable from the internet",
      },
    port !== narrow.port && {
      kind: "port",
      gained: `becomes reachable on port ${port}`,
      lost: `is no longer served on port ${port}`,
    },
    sources.length > 0 && {
      kind: "sources",
      gained: `becomes reachable from ${describeSources(sources)}`,
      lost: `is reachable only from ${rest}`,
    },
    !wide.isEncrypted && narrow.isEncrypted && { kind: "tls", gained: "is served without TLS", lost: "requires TLS" },
    strengthOf(tlsPolicy) < strengthOf(narrow.tlsPolicy) && {
      kind: "tls-policy",
      gained: `gets the weaker TLS policy ${tlsPolicy}`,
      lost: `gets the stricter TLS policy ${narrow.tlsPolicy}`,
    },
    isDefined(narrow.trustStore) &&
      wide.trustStore !== narrow.trustStore && {
        kind: "client-certificate",
        gained: `no longer requires a client certificate from ${narrow.trustStore}`,
        lost: `requires a client certificate from ${narrow.trustStore}`,
      },
    isDefined(narrow.webAcl) &&
      wide.webAcl !== narrow.webAcl && {
        kind: "web-acl",
        gained: `loses the web ACL ${narrow.webAcl}`,
        lost: `gets the web ACL ${narrow.webAcl}`,
      },
  ];
}

function openings(wide: Path, narrow: Path): Opening[] {
  const dropped = describeConditions(narrow.conditions.filter((condition) => !isImplied(condition, wide.conditions)));
  const all: (Opening | false)[] = [
    ...listenerOpenings(wide.listener, narrow.listener),
    needsAuthentication(narrow.rule.actions) &&
      !needsAuthentication(wide.rule.actions) && {
        kind: "authentication",
        gained: "no longer requires authentication",
        lost: "requires authentication",
      },
    dropped !== "" && {
      kind: "conditions",
      gained: `is no longer limited to requests ${dropped.replace(/^(?!from )/, "with ")}`,
      lost: `is limited to requests ${dropped.replace(/^(?!from )/, "with ")}`,
    },
  ];
  return all.filter((opening) => opening !== false);
}

/** Those of `paths` that meet the first test that any of them meets, or else all. */
function preferring(paths: readonly Path[], ...tests: ((path: Path) => boolean)[]): readonly Path[] {
  const test = tests.find((one) => paths.some(one));
  return test ? paths.filter(test) : paths;
}

/**
 * Requests that fail a rule's conditions go on to another backend, whose being open says nothing of the first. So a
 * path stands for one to the same backend, or else for one whose backend has left its route.
 */
function counterpartsOf({ listener, rule }: Path, others: readonly Path[]): readonly Path[] {
  const hasLeft = (other: Path): boolean =>
    !listener.rules.some((one) => one.backend === other.rule.backend && routeOf(one) === routeOf(other.rule));
  const onPort = preferring(others, (other) => other.listener.port === listener.port);
  return preferring(onPort, (other) => other.rule.backend === rule.backend, hasLeft);
}

/** What `path` lets through beyond the most similar of `others`. */
function beyond(path: Path, others: readonly Path[]): { found: Opening[]; other?: Path } {
  const { port, scheme, sources } = path.listener;
  const [nearest] = counterpartsOf(path, others)
    .map((other) => ({ found: openings(path, other), other }))
    .sort((a, b) => a.found.length - b.found.length);
  const where = `on ${scheme} port ${port}`;
  const gained = `becomes reachable from ${describeSources(sources)} ${where}`;
  return nearest ?? { found: [{ kind: "route", gained, lost: `is no longer served ${where}` }] };
}

const signatureOf = (listeners: readonly Exposure[]): string =>
  canonicalJson(
    listeners.map(({ rules, ...listener }) => [
      listener,
      rules.map((rule) => [matchKey(rule.conditions), forwards(rule.actions), needsAuthentication(rule.actions)]),
    ]),
  );

export function compareAccess(before: readonly Exposure[], after: readonly Exposure[]): AccessChange[] {
  if (signatureOf(before) === signatureOf(after)) return [];
  const rulesBefore = before.flatMap(({ rules }) => rules);
  const known = new Set(rulesBefore.flatMap((rule) => (forwards(rule.actions) ? matchKey(rule.conditions) : [])));
  const routes = [...rulesBefore, ...after.flatMap(({ rules }) => rules)].map(hostAndPath);
  const changes = new Map<string, AccessChange>();
  for (const conditions of new Map(routes.map((route) => [matchKey(route), route])).values()) {
    const route = describeConditions(conditions) || "any other request";
    const note = (change: Omit<AccessChange, "route" | "conditions">): void =>
      void changes.set(`${route} ${change.port} ${change.text}`, { route, conditions, ...change });
    const [old, next] = [pathsTo(conditions, before), pathsTo(conditions, after)];
    // Requests whose rule has gone fall to one that was there before, and are no doing of that rule's owner.
    const ownerOf = (now: Path | undefined, then: Path | undefined): AccessChange["owner"] => {
      if (!now || !then) return now?.rule.owner;
      const key = matchKey(now.rule.conditions);
      const isRenamed =
        routeOf(now.rule) === routeOf(then.rule) && !old.some(({ rule }) => rule.backend === now.rule.backend);
      return known.has(key) && key !== matchKey(then.rule.conditions) && !isRenamed ? undefined : now.rule.owner;
    };
    for (const path of next) {
      const { found, other } = beyond(path, old);
      const wasOpen = other?.listener.sources.includes(everyIpv4);
      const common = { widens: true, port: path.listener.port, owner: ownerOf(path, other), wasOpen };
      for (const { kind, gained } of found) note({ ...common, kind, text: gained });
    }
    for (const path of old) {
      const { found, other } = beyond(path, next);
      const common = { widens: false, port: path.listener.port, owner: ownerOf(other, path) };
      for (const { kind, lost } of found) if (lost) note({ ...common, kind, text: lost });
    }
  }
  return [...changes.values()];
}

/** From the stack as it is to the stack as it is desired. */
export function accessChanges(diffInput: DiffInput): AccessChange[] {
  const balancers = isDeletion(diffInput.desired) ? diffInput.live.balancers : currentBalancers(diffInput);
  return compareAccess(liveExposures(diffInput.live, balancers, diffInput.backendGroupId), desiredExposures(diffInput));
}
