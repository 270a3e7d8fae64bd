import { keyOf } from "../../../api/ref.ts";
import { isDefined } from "../../../common/collections.ts";
import { sameValue } from "../../../common/digest.ts";
import { isPublishedOn } from "../../model/published.ts";
import { ruleKey } from "../../model/routing.ts";
import { stackOwnerName } from "../../model/stack-id.ts";
import type { LastAppliedByMember, TranslationInput } from "../../model/translation.ts";
import { tryOrUndefined } from "../attempt.ts";
import type { TranslationContext } from "../context.ts";
import type { IngressObject } from "../objects.ts";
import { type GroupMember, inGroupOrder } from "./group.ts";
import { type ComparableSetting, GroupSettings } from "./group-settings.ts";
import { groupSettingsFromLive } from "./live-settings.ts";
import { annotationsOf, hasStackFinalizer } from "./membership.ts";

/** Among the members' records, the one for what the group keeps of those that have left. */
export const keptKey = "kept";

function readRecords(records: LastAppliedByMember): { key: string; claims: GroupSettings; rules: readonly string[] }[] {
  return Object.entries(records).flatMap(([key, record]) => {
    const claims = GroupSettings.fromRecord(record.claims);
    return claims ? [{ key, claims, rules: record.rules }] : [];
  });
}

const says = (claims: GroupSettings | undefined, { topic, value }: ComparableSetting): boolean =>
  claims?.statements().some((other) => other.topic === topic && other.value === value) ?? false;

/** What is known of a group's past: its members' records, and failing those, what AWS holds. */
export class LastAppliedGroup {
  /** The keys of each member's rules, in the order that the members had. Guesses are left out. */
  readonly rules: ReadonlyMap<string, readonly string[]>;
  readonly #claims: ReadonlyMap<string, GroupSettings>;
  /** Of the groups that all members are moving from, while this one has no load balancer yet. */
  readonly #brought: ReadonlyMap<string, GroupSettings>;
  readonly #knownRules: ReadonlySet<string>;
  readonly #context: TranslationContext;
  /** Whether records may have been lost, so that having none does not show that a member is new. */
  readonly #hasGaps: boolean;
  #live: GroupSettings | undefined;

  constructor(
    { lastGood, origins }: TranslationInput,
    candidates: readonly IngressObject[],
    context: TranslationContext,
  ) {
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

  claimsOf(key: string): GroupSettings | undefined {
    return this.#claims.get(key);
  }

  /** Whether the load balancer has had the member's rules. */
  serves({ key, ingress }: GroupMember): boolean {
    return Boolean(this.claimsOf(key)?.ports().length) || isPublishedOn(this.#context.live, ingress);
  }

  /** Whether its routes have clients already, here or where it brings its settings from. */
  hasClients(groupMember: GroupMember): boolean {
    return this.serves(groupMember) || this.#brought.has(groupMember.key);
  }

  /** By member. Where a group's records were lost, any restriction in AWS may be that of a member that has left. */
  allClaims(groupMembers: readonly GroupMember[]): ReadonlyMap<string, GroupSettings> {
    if (this.#brought.size > 0) return this.#brought;
    if (this.#claims.size > 0 || stackOwnerName(this.#context.stack)) return this.#claims;
    // A default backend's redirect looks like the group's.
    const hasDefault = groupMembers.some(({ ingress }) => ingress.spec.defaultBackend);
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
    return new Map([[keptKey, new GroupSettings(restricting)]]);
  }

  /** Whether it had left, and is a member again before its rules have gone. */
  hasReturned({ key, classified }: GroupMember): boolean {
    return classified !== undefined && this.#context.records[key]?.isLeaving === true;
  }

  /** In a disagreement, whoever has not changed the setting keeps it, so that the newcomer gets the Warning. */
  conflictPrecedence(groupMember: GroupMember, statement: ComparableSetting): number {
    if (!groupMember.classified) return 4;
    if (says(this.claimsOf(groupMember.key), statement)) return 3;
    if (says(this.#liveClaims(), statement)) return 2;
    return hasStackFinalizer(groupMember.ingress, this.#context.stack) ? 1 : 0;
  }

  /**
   * The settings that stand in for an invalid member's. With no record, they are whatever AWS holds that none of
   * `others` accounts for.
   */
  standIn(ingress: IngressObject, others: readonly GroupSettings[]): GroupSettings {
    const recorded = this.claimsOf(keyOf(ingress));
    if (recorded) return recorded;
    const mayBeLive = hasStackFinalizer(ingress, this.#context.stack) && (this.#hasGaps || this.#hasStrayRules());
    // Alone in its group, it keeps the load balancer and its address even if it has never had a rule.
    if (!mayBeLive && others.length > 0) return new GroupSettings();
    const isAccountedFor = ({ name, port }: { name: ComparableSetting["name"]; port?: number }): boolean =>
      name !== "certificates" && name !== "listen-ports" && others.some((claims) => claims.has(name, port));
    const live = [...this.#liveClaims()].filter(
      (claim) => !isAccountedFor(claim) && (mayBeLive || claim.port === undefined),
    );
    const claims = new GroupSettings(live).yieldingTo(others);
    // These two cannot be read from AWS, so the member's present annotations are the best evidence.
    const annotations = annotationsOf({ ingress });
    const manages = "manage-backend-security-group-rules";
    claims.set(
      "group.order",
      tryOrUndefined(() => annotations.get("group.order")),
    );
    if (!isAccountedFor({ name: manages }))
      claims.set(
        manages,
        tryOrUndefined(() => annotations.get(manages)),
      );
    claims.set("inferred", mayBeLive || undefined);
    return claims;
  }

  #liveClaims(): GroupSettings {
    this.#live ??= groupSettingsFromLive(this.#context);
    return this.#live;
  }

  #hasStrayRules(): boolean {
    const listeners = this.#context.live.balancers.flatMap((balancer) => balancer.listeners);
    return listeners.some(({ port, rules }) => rules.some((rule) => !this.#knownRules.has(ruleKey(port, rule))));
  }
}
