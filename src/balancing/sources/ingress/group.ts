import { describeRef } from "../../../api/ref.ts";
import { compareText, groupBy, isDefined, unique } from "../../../common/collections.ts";
import { listInWords } from "../../../common/text.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { attempt } from "../attempt.ts";
import type { IngressObject } from "../objects.ts";
import { type ComparableSetting, GroupSettings, type SettingName, type SettingValues } from "./group-settings.ts";
import type { ClassifiedIngress } from "./membership.ts";
import type { Restrictions } from "./restrictions.ts";

/** A member in one attempt at its group. */
export interface GroupMember {
  readonly key: string;
  readonly ingress: IngressObject;
  /** Absent while it is invalid. Its settings are then its last applied ones. */
  readonly classified?: ClassifiedIngress;
  readonly claims: GroupSettings;
  /** Only while it is invalid or leaving. */
  readonly restrictions?: Restrictions;
}

type MemberErrors = ReadonlyMap<string, ProblemError>;

/** Members, by key, that turn out to be invalid. The group is tried again with their last applied settings. */
export class InvalidMembersError extends Error {
  override readonly name = "Blame";
  readonly faults: MemberErrors;

  constructor(faults: MemberErrors) {
    super("Some members of the group are invalid");
    this.faults = faults;
  }
}

export function inGroupOrder<T extends { readonly key: string; readonly claims: GroupSettings }>(
  groupMembers: Iterable<T>,
): T[] {
  const ordered = [...groupMembers].map((groupMember) => ({
    groupMember,
    order: groupMember.claims.get("group.order") ?? 0,
  }));
  return ordered
    .sort((a, b) => a.order - b.order || compareText(a.groupMember.key, b.groupMember.key))
    .map(({ groupMember }) => groupMember);
}

/** The first member's class decides a few settings, so every member is taken to agree with it. */
function underFirstClass(groupMembers: readonly GroupMember[]): GroupMember[] {
  const first = groupMembers[0]?.claims;
  const ports = unique(groupMembers.flatMap(({ claims }) => claims.ports()));
  const firstByPort = new Map(
    ports.map((port) => [port, groupMembers.find(({ claims }) => claims.has("listen-ports", port))]),
  );
  return groupMembers.map((groupMember) => {
    const claims = new GroupSettings(groupMember.claims);
    claims.set("minimum-load-balancer-capacity", first?.get("class-capacity"));
    claims.set("ipam-ipv4-pool-id", first?.get("class-ipam-pool"));
    const attributes = first?.get("class-attributes");
    if (attributes)
      claims.set("load-balancer-attributes", { ...claims.get("load-balancer-attributes"), ...attributes });
    for (const port of claims.ports()) {
      const imposed = firstByPort.get(port)?.claims.get("class-listener-attributes", port);
      if (imposed) claims.set("listener-attributes", { ...claims.get("listener-attributes", port), ...imposed }, port);
    }
    return { ...groupMember, claims };
  });
}

/** Settles a disagreement, by a member's precedence. Higher wins. */
type ConflictPrecedence = (groupMember: GroupMember, statement: ComparableSetting) => number;

interface SettingSource {
  readonly groupMember: GroupMember;
  readonly statement: ComparableSetting;
}

function conflictWith(loser: SettingSource, winners: readonly SettingSource[], value: string): ProblemError {
  const { name, topic } = loser.statement;
  const others = listInWords(
    winners.map(
      ({ groupMember }) => `${describeRef(groupMember.ingress)}${groupMember.classified ? "" : " (as last applied)"}`,
    ),
    "and",
    3,
  );
  if (name === "defaultBackend") {
    return new ProblemError(
      "GroupConflict",
      `The ${topic} already comes from ${others}.`,
      "Keep it on one member only.",
    );
  }
  const brief = (json: string): string => (json.length > 200 ? `${json.slice(0, 200)}...` : json);
  return new ProblemError(
    "GroupConflict",
    `This member gives ${topic} as ${brief(loser.statement.value)}, against ${brief(value)} from ${others}.`,
    "Give every member the same value, or state it on one member only.",
  );
}

/** The members of one group, in order, and what they specify together. */
export class IngressGroup {
  readonly groupMembers: readonly GroupMember[];
  readonly #claims: readonly GroupSettings[];

  /** @param kept what holds where no member says otherwise */
  constructor(groupMembers: Iterable<GroupMember>, kept: GroupSettings) {
    this.groupMembers = underFirstClass(inGroupOrder(groupMembers));
    const protections = this.groupMembers.flatMap(({ restrictions }) => restrictions?.protections ?? []);
    this.#claims = [...this.groupMembers.map(({ claims }) => claims), ...protections, kept];
  }

  holders(name: SettingName, port?: number): GroupMember[] {
    return this.groupMembers.filter(({ claims }) => claims.has(name, port));
  }

  get<Name extends SettingName>(name: Name, port?: number): SettingValues[Name] | undefined {
    return this.#claims.find((claims) => claims.has(name, port))?.get(name, port);
  }

  all<Name extends SettingName>(name: Name, port?: number): SettingValues[Name][] {
    return this.groupMembers.map(({ claims }) => claims.get(name, port)).filter(isDefined);
  }

  merged(name: "tags" | "load-balancer-attributes" | "listener-attributes", port?: number): Record<string, string> {
    return Object.fromEntries(this.all(name, port).flatMap((pairs) => Object.entries(pairs)));
  }

  ports(name?: SettingName): number[] {
    return unique(this.groupMembers.flatMap(({ claims }) => claims.ports(name))).sort((a, b) => a - b);
  }

  /** Reports a problem on the valid members that have this setting. With none, it stops the whole group. */
  blame(name: SettingName, problem: ProblemError, port?: number): InvalidMembersError | ProblemError {
    const responsibleMembers = this.holders(name, port).filter(({ classified }) => classified);
    return responsibleMembers.length > 0
      ? new InvalidMembersError(new Map(responsibleMembers.map(({ key }) => [key, problem])))
      : problem;
  }

  blaming<T>(name: SettingName, work: () => T, port?: number): T {
    const result = attempt(work);
    if (!(result instanceof ProblemError)) return result;
    throw this.blame(name, result, port);
  }

  /** The losers of the first disagreement. Once they fall back to their last applied settings, others may vanish. */
  conflicts(conflictPrecedence: ConflictPrecedence): MemberErrors {
    const hasFrontend = this.all("enable-frontend-nlb").includes(true);
    const hasOwnGroups = this.holders("security-groups").length > 0;
    const matters = ({ name }: ComparableSetting): boolean =>
      (hasFrontend || !name.startsWith("frontend-")) &&
      (hasOwnGroups || name !== "manage-backend-security-group-rules");
    const voices = this.groupMembers.flatMap((groupMember) =>
      groupMember.claims
        .statements()
        .filter(matters)
        .map((statement) => ({ groupMember, statement })),
    );
    for (const debate of groupBy(voices, ({ statement }) => statement.topic).values()) {
      if (unique(debate.map(({ statement }) => statement.value)).length < 2) continue;
      const [senior] = debate.toSorted(
        (a, b) => conflictPrecedence(b.groupMember, b.statement) - conflictPrecedence(a.groupMember, a.statement),
      );
      const value = senior?.statement.value ?? "";
      const winners = debate.filter(({ statement }) => statement.value === value);
      const losers = debate.filter(({ groupMember, statement }) => groupMember.classified && statement.value !== value);
      if (losers.length > 0)
        return new Map(losers.map((loser) => [loser.groupMember.key, conflictWith(loser, winners, value)]));
    }
    return new Map();
  }
}
