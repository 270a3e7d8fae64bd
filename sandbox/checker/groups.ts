// Which members of a group are served, and the settings that they share.
import { type Declaration, portOf, type Settings } from "./declared.ts";
import { isWithin } from "./ranges.ts";

interface Group {
  readonly since: number;
  readonly members: Map<string, Declaration>;
  /** A setting outlasts the member that set it. */
  readonly settings: Record<string, string>;
}

/** Members that arrive this soon after a group's first count as one apply. */
const firstApplyMs = 300_000;

function widens(key: string, from: string | undefined, to: string | undefined): boolean {
  if (from === undefined || from === "off") return false;
  if (to === undefined || to === "off") return true;
  return key.startsWith("clients") && !to.split(",").every((range) => isWithin(from.split(","), range));
}

function isRefusedToNewcomer(key: string, live: string | undefined, value: string): boolean {
  return key === "scheme" ? value !== (live ?? "internal") : widens(key, live, value);
}

export class Groups {
  readonly #groups = new Map<string, Group>();
  /** The latest of each owner, served or in conflict. */
  readonly #requested = new Map<string, Declaration>();
  readonly #served = new Map<string, Declaration>();
  readonly #now: () => number;

  constructor(now: () => number) {
    this.#now = now;
  }

  /** Gives each owner that may be affected, with what now holds for it. One in conflict keeps what it had. */
  update(owner: string, declaration: Declaration | undefined): Map<string, Declaration | undefined> {
    const touched = new Set([this.#served.get(owner)?.group, declaration?.group]);
    if (declaration) this.#requested.set(owner, declaration);
    else {
      this.#requested.delete(owner);
      this.#leave(owner);
    }
    // This edit may also have ended the conflict of another.
    for (const one of [owner, ...this.#requested.keys()]) {
      const next = this.#requested.get(one);
      if (!next || next === this.#served.get(one) || this.#isInConflict(one, next)) continue;
      touched.add(this.#served.get(one)?.group).add(next.group);
      this.#serve(one, next);
    }
    const affected = new Map<string, Declaration | undefined>([[owner, undefined]]);
    for (const [one, served] of this.#served) {
      const { settings } = this.#groups.get(served.group) ?? {};
      if (touched.has(served.group)) affected.set(one, { ...served, shared: { ...settings } });
    }
    return affected;
  }

  /** The restrictions that others set for the owner's routes, on the ports that it is to have. It did not lift them. */
  #inherited(owner: string, next: Declaration): Settings {
    const served = this.#served.get(owner);
    const settings = this.#groups.get(served?.group ?? "")?.settings;
    if (!served || !settings) return {};
    const ports = served.listeners.map(({ port }) => port);
    const pairs = next.listeners.flatMap(({ port }) => [
      [`clients ${port}`, `clients ${ports.includes(port) ? port : ports[0]}`],
      ...(ports.includes(port) ? [[`mutual TLS ${port}`]] : []),
    ]);
    return Object.fromEntries(
      [["web ACL"], ...pairs].flatMap(([key = "", from = key]) => {
        const value = settings[from];
        return value === undefined || from in served.own || key in next.own ? [] : [[key, value]];
      }),
    );
  }

  #isInConflict(owner: string, next: Declaration): boolean {
    const { group: name, own } = next;
    const group = this.#groups.get(name);
    if (!group) return false;
    const inherited = Object.entries(this.#inherited(owner, next));
    if (inherited.some(([key, value]) => widens(key, value, group.settings[key]))) return true;
    const isNewcomer = !group.members.has(owner) && this.#now() - group.since > firstApplyMs;
    const others = [...group.members].flatMap(([one, served]) => {
      const latest = this.#requested.get(one);
      return one === owner ? [] : [latest?.group === name ? latest.own : served.own];
    });
    return Object.entries(own).some(
      ([key, value]) =>
        value !== group.settings[key] &&
        (others.some((other) => (other[key] ?? value) !== value) ||
          (isNewcomer && isRefusedToNewcomer(key, group.settings[key], value))),
    );
  }

  #serve(owner: string, next: Declaration): void {
    const served = this.#served.get(owner);
    const { scheme } = this.#groups.get(served?.group ?? "")?.settings ?? {};
    const settings = { ...(scheme && { scheme }), ...this.#inherited(owner, next) };
    if (served?.group !== next.group) this.#leave(owner);
    const group: Group = this.#groups.get(next.group) ?? { since: this.#now(), members: new Map(), settings };
    const before: Settings = group.members.get(owner)?.own ?? {};
    this.#groups.set(next.group, group);
    this.#served.set(owner, next);
    group.members.set(owner, next);
    const members = [...group.members.values()];
    for (const key of Object.keys(group.settings)) {
      const concerns = ({ listeners }: Declaration): boolean =>
        listeners.some(({ port }) => port === (portOf(key) ?? port));
      // A scheme changes only when another is set.
      const isRemoved = key !== "scheme" && key in before && concerns(next) && !members.some(({ own }) => key in own);
      if (isRemoved || !members.some(concerns)) delete group.settings[key];
    }
    Object.assign(group.settings, next.own);
  }

  #leave(owner: string): void {
    const name = this.#served.get(owner)?.group ?? "";
    this.#served.delete(owner);
    this.#groups.get(name)?.members.delete(owner);
    if (this.#groups.get(name)?.members.size === 0) this.#groups.delete(name);
  }
}
