import { describeRef } from "../../../api/ref.ts";
import { compareText, groupBy, isDefined, unique } from "../../../common/collections.ts";
import { listInWords } from "../../../common/text.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { IngressObject } from "../objects.ts";
import { attempt } from "../trouble.ts";
import { Claims, type SettingName, type SettingValues, type Statement } from "./claims.ts";
import type { Applicant } from "./membership.ts";
import type { Restrictions } from "./restrictions.ts";

/** A member in one attempt at its group. */
export interface Party {
  readonly key: string;
  readonly ingress: IngressObject;
  /** Absent while it is broken. Its claims are then its last good ones. */
  readonly applicant?: Applicant;
  readonly claims: Claims;
  /** Only while it is broken or leaving. */
  readonly restrictions?: Restrictions;
}

export type Faults = ReadonlyMap<string, ProblemError>;

/** Members, by key, that turn out to be broken. The group is tried again with their last good claims. */
export class Blame extends Error {
  override readonly name = "Blame";
  readonly faults: Faults;

  constructor(faults: Faults) {
    super("Some members of the group are broken");
    this.faults = faults;
  }
}

export function inGroupOrder<T extends { readonly key: string; readonly claims: Claims }>(parties: Iterable<T>): T[] {
  const ordered = [...parties].map((party) => ({ party, order: party.claims.get("group.order") ?? 0 }));
  return ordered.sort((a, b) => a.order - b.order || compareText(a.party.key, b.party.key)).map(({ party }) => party);
}

/** The first member's class has the last word on a few settings, so every member is taken to agree with it. */
function underFirstClass(parties: readonly Party[]): Party[] {
  const first = parties[0]?.claims;
  const ports = unique(parties.flatMap(({ claims }) => claims.ports()));
  const firstByPort = new Map(
    ports.map((port) => [port, parties.find(({ claims }) => claims.has("listen-ports", port))]),
  );
  return parties.map((party) => {
    const claims = new Claims(party.claims);
    claims.set("minimum-load-balancer-capacity", first?.get("class-capacity"));
    claims.set("ipam-ipv4-pool-id", first?.get("class-ipam-pool"));
    const attributes = first?.get("class-attributes");
    if (attributes)
      claims.set("load-balancer-attributes", { ...claims.get("load-balancer-attributes"), ...attributes });
    for (const port of claims.ports()) {
      const imposed = firstByPort.get(port)?.claims.get("class-listener-attributes", port);
      if (imposed) claims.set("listener-attributes", { ...claims.get("listener-attributes", port), ...imposed }, port);
    }
    return { ...party, claims };
  });
}

/** Settles a disagreement, by how firmly a member's word stands. Higher wins. */
export type Seniority = (party: Party, statement: Statement) => number;

interface Voice {
  readonly party: Party;
  readonly statement: Statement;
}

function conflictWith(loser: Voice, winners: readonly Voice[], value: string): ProblemError {
  const { name, topic } = loser.statement;
  const others = listInWords(
    winners.map(({ party }) => `${describeRef(party.ingress)}${party.applicant ? "" : " (as last applied)"}`),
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

/** The members of one group, in order, and what they ask for together. */
export class Group {
  readonly parties: readonly Party[];
  readonly #claims: readonly Claims[];

  /** @param kept what holds where no member says otherwise */
  constructor(parties: Iterable<Party>, kept: Claims) {
    this.parties = underFirstClass(inGroupOrder(parties));
    const protections = this.parties.flatMap(({ restrictions }) => restrictions?.protections ?? []);
    this.#claims = [...this.parties.map(({ claims }) => claims), ...protections, kept];
  }

  holders(name: SettingName, port?: number): Party[] {
    return this.parties.filter(({ claims }) => claims.has(name, port));
  }

  get<Name extends SettingName>(name: Name, port?: number): SettingValues[Name] | undefined {
    return this.#claims.find((claims) => claims.has(name, port))?.get(name, port);
  }

  all<Name extends SettingName>(name: Name, port?: number): SettingValues[Name][] {
    return this.parties.map(({ claims }) => claims.get(name, port)).filter(isDefined);
  }

  merged(name: "tags" | "load-balancer-attributes" | "listener-attributes", port?: number): Record<string, string> {
    return Object.fromEntries(this.all(name, port).flatMap((pairs) => Object.entries(pairs)));
  }

  ports(name?: SettingName): number[] {
    return unique(this.parties.flatMap(({ claims }) => claims.ports(name))).sort((a, b) => a - b);
  }

  /** Lays a trouble on the sound members that state the setting. With none, it stops the whole group. */
  blame(name: SettingName, trouble: ProblemError, port?: number): Blame | ProblemError {
    const culprits = this.holders(name, port).filter(({ applicant }) => applicant);
    return culprits.length > 0 ? new Blame(new Map(culprits.map(({ key }) => [key, trouble]))) : trouble;
  }

  blaming<T>(name: SettingName, work: () => T, port?: number): T {
    const result = attempt(work);
    if (!(result instanceof ProblemError)) return result;
    throw this.blame(name, result, port);
  }

  /** The losers of the first disagreement. Once they fall back to their last good claims, others may vanish. */
  conflicts(seniority: Seniority): Faults {
    const hasFrontend = this.all("enable-frontend-nlb").includes(true);
    const hasOwnGroups = this.holders("security-groups").length > 0;
    const matters = ({ name }: Statement): boolean =>
      (hasFrontend || !name.startsWith("frontend-")) &&
      (hasOwnGroups || name !== "manage-backend-security-group-rules");
    const voices = this.parties.flatMap((party) =>
      party.claims
        .statements()
        .filter(matters)
        .map((statement) => ({ party, statement })),
    );
    for (const debate of groupBy(voices, ({ statement }) => statement.topic).values()) {
      if (unique(debate.map(({ statement }) => statement.value)).length < 2) continue;
      const [senior] = debate.toSorted((a, b) => seniority(b.party, b.statement) - seniority(a.party, a.statement));
      const value = senior?.statement.value ?? "";
      const winners = debate.filter(({ statement }) => statement.value === value);
      const losers = debate.filter(({ party, statement }) => party.applicant && statement.value !== value);
      if (losers.length > 0)
        return new Map(losers.map((loser) => [loser.party.key, conflictWith(loser, winners, value)]));
    }
    return new Map();
  }
}
