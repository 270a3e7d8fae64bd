import { refuse } from "../wire/errors.ts";
import type { World } from "../world.ts";

export interface RecordSet {
  /** With its last dot. */
  name: string;
  type: string;
  ttl: number | undefined;
  values: string[];
  changedAt: number;
}

export interface HostedZone {
  id: string;
  /** With its last dot. */
  name: string;
  isPrivate: boolean;
  /** Whether its parent names its name servers, so that the internet finds it. */
  isDelegated: boolean;
  records: RecordSet[];
}

export const absolute = (name: string): string => name.toLowerCase().replace(/\.?$/, ".");

export const isWithin = (name: string, { name: zone }: HostedZone): boolean => `.${name}`.endsWith(`.${zone}`);

/** One account's hosted zones, with simple records only. */
export class Route53 {
  state = new Map<string, HostedZone>();
  readonly #world: World;

  constructor(world: World, accountId: string) {
    this.#world = world;
    world.stores.set(`${accountId}/route53`, this);
  }

  get zones(): Map<string, HostedZone> {
    return this.state;
  }

  zone(id = ""): HostedZone {
    return this.state.get(id) ?? refuse("NoSuchHostedZone", `No hosted zone found with ID: ${id}`, 404);
  }

  addZone(name: string, options: Partial<Pick<HostedZone, "isPrivate" | "isDelegated">> = {}): HostedZone {
    const id = `Z${this.#world.hex("hosted zone", 20).toUpperCase()}`;
    const zone = { id, name: absolute(name), isPrivate: false, isDelegated: true, records: [], ...options };
    this.state.set(id, zone);
    return zone;
  }

  /** What the internet sees: the record of the deepest zone that is delegated. */
  resolve(name: string, type: string): RecordSet | undefined {
    const [zone] = [...this.state.values()]
      .filter((one) => !one.isPrivate && one.isDelegated && isWithin(name, one))
      .sort((a, b) => b.name.length - a.name.length);
    return zone?.records.find((record) => record.name === name && record.type === type);
  }
}
