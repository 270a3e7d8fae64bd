import { keyOf } from "../../../api/ref.ts";
import { isDefined } from "../../../common/collections.ts";
import { sameValue } from "../../../common/digest.ts";
import { isPublishedOn } from "../../model/published.ts";
import { ruleKey } from "../../model/routing.ts";
import { namesakeOf } from "../../model/stack-id.ts";
import type { MemberRecords, TranslationInput } from "../../model/translation.ts";
import type { Context } from "../context.ts";
import type { IngressObject } from "../objects.ts";
import { ifSound } from "../trouble.ts";
import { Claims, type Statement } from "./claims.ts";
import { inGroupOrder, type Party } from "./group.ts";
import { claimsOfLive } from "./live-claims.ts";
import { annotationsOf, holds } from "./membership.ts";

/** Among the members' records, the one for what the group keeps of those that have left. */
export const keptKey = "kept";

function readRecords(records: MemberRecords): { key: string; claims: Claims; rules: readonly string[] }[] {
  return Object.entries(records).flatMap(([key, record]) => {
    const claims = Claims.fromRecord(record.claims);
    return claims ? [{ key, claims, rules: record.rules }] : [];
  });
}

const says = (claims: Claims | undefined, { topic, value }: Statement): boolean =>
  claims?.statements().some((other) => other.topic === topic && other.value === value) ?? false;

/** What is known of a group's past: its members' records, and failing those, what AWS holds. */
export class History {
  /** The keys of each member's rules, in the order that the members had. Guesses are left out. */
  readonly rules: ReadonlyMap<string, readonly string[]>;
  readonly #claims: ReadonlyMap<string, Claims>;
  /** Of the groups that all members are moving from, while this one has no load balancer yet. */
  readonly #brought: ReadonlyMap<string, Claims>;
  readonly #knownRules: ReadonlySet<string>;
  readonly #context: Context;
  /** Whether records may have been lost, so that having none does not show that a member is new. */
  readonly #hasGaps: boolean;
  #live: Claims | undefined;

  constructor({ lastGood, origins }: TranslationInput, candidates: readonly IngressObject[], context: Context) {
    const readable = readRecords(lastGood);
    const movers = candidates.map((ingress) => origins?.get(keyOf(ingress)));
    const isMadeForMovers = context.live.balancers.length === 0 && movers.every(isDefined);
    const brought = isMadeForMovers ? movers.flatMap(readRecords) : [];
    this.#brought = new Map(brought.map(({ key, claims }) => [key, claims]));
    const records = inGroupOrder(readable);
    this.rules = new Map(records.flatMap(({ key, claims, rules }) => (claims.has("inferred") ? [] : [[key, rules]])));
    this.#knownRules = new Set(records.flatMap(({ rules }) => rules));
    this.#claims = new Map(records.map(({ key, claims }) => [key, claims]));
    this.#context = context;
    this.#hasGaps = readable.length === 0 || readable.length < Object.keys(lastGood).length;
  }

  claimsOf(key: string): Claims | undefined {
    return this.#claims.get(key);
  }

  /** Whether the load balancer has had the member's rules. */
  serves({ key, ingress }: Party): boolean {
    return Boolean(this.claimsOf(key)?.ports().length) || isPublishedOn(this.#context.live, ingress);
  }

  /** Whether its routes have clients already, here or where it brings its settings from. */
  hasClients(party: Party): boolean {
    return this.serves(party) || this.#brought.has(party.key);
  }

  /** By member. Where a group's records were lost, any restriction in AWS may be that of a member that has left. */
  allClaims(parties: readonly Party[]): ReadonlyMap<string, Claims> {
    if (this.#brought.size > 0) return this.#brought;
    if (this.#claims.size > 0 || namesakeOf(this.#context.stack)) return this.#claims;
    // A default backend's redirect looks like the group's.
    const hasDefault = parties.some(({ ingress }) => ingress.spec.defaultBackend);
    const names = [
      "inbound-cidrs",
      "security-group-prefix-lists",
      "security-groups",
      "ssl-policy",
      ...(hasDefault ? [] : ["ssl-redirect"]),
    ];
    const restricting = [...this.#liveClaims()].filter(
      ({ name, value }) => names.includes(name) && !sameValue(value, []),
    );
    return new Map([[keptKey, new Claims(restricting)]]);
  }

  /** Whether it had left, and is a member again before its rules have gone. */
  hasReturned({ key, applicant }: Party): boolean {
    return applicant !== undefined && this.#context.records[key]?.isLeaving === true;
  }

  /** In a disagreement, whoever has not changed their word keeps it, so that the newcomer is the one who is told. */
  seniority(party: Party, statement: Statement): number {
    if (!party.applicant) return 4;
    if (says(this.claimsOf(party.key), statement)) return 3;
    if (says(this.#liveClaims(), statement)) return 2;
    return holds(party.ingress, this.#context.stack) ? 1 : 0;
  }

  /**
   * The claims that stand in for a broken member's. With no record, they are whatever AWS holds that none of
   * `others` accounts for.
   */
  standIn(ingress: IngressObject, others: readonly Claims[]): Claims {
    const recorded = this.claimsOf(keyOf(ingress));
    if (recorded) return recorded;
    const mayBeLive = holds(ingress, this.#context.stack) && (this.#hasGaps || this.#hasStrayRules());
    // Alone in its group, it keeps the load balancer and its address even if it has never had a rule.
    if (!mayBeLive && others.length > 0) return new Claims();
    const isAccountedFor = ({ name, port }: { name: Statement["name"]; port?: number }): boolean =>
      name !== "certificates" && name !== "listen-ports" && others.some((claims) => claims.has(name, port));
    const live = [...this.#liveClaims()].filter(
      (claim) => !isAccountedFor(claim) && (mayBeLive || claim.port === undefined),
    );
    const claims = new Claims(live).yieldingTo(others);
    // These two cannot be read from AWS, so the member's present annotations are the best evidence.
    const annotations = annotationsOf({ ingress });
    const manages = "manage-backend-security-group-rules";
    claims.set(
      "group.order",
      ifSound(() => annotations.get("group.order")),
    );
    if (!isAccountedFor({ name: manages }))
      claims.set(
        manages,
        ifSound(() => annotations.get(manages)),
      );
    claims.set("inferred", mayBeLive || undefined);
    return claims;
  }

  #liveClaims(): Claims {
    this.#live ??= claimsOfLive(this.#context);
    return this.#live;
  }

  #hasStrayRules(): boolean {
    const listeners = this.#context.live.balancers.flatMap((balancer) => balancer.listeners);
    return listeners.some(({ port, rules }) => rules.some((rule) => !this.#knownRules.has(ruleKey(port, rule))));
  }
}
