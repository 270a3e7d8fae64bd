import type { Ec2 } from "../ec2/ec2.ts";
import type { InstanceType } from "../ec2/instance-types.ts";

export interface SpotChange {
  readonly at: number;
  readonly price: number;
}

const hourMs = 3_600_000;

/** A made-up price: by size, less for AMD, Arm and burstable types, and more for the seventh generation. */
function derivedPrice({ name, cpus, memoryMiB, architecture, accelerator }: InstanceType): number {
  const factors = [
    architecture === "arm64" ? 0.8 : 1,
    /^[a-z]\da/.test(name) ? 0.9 : 1,
    /^t\d/.test(name) ? 0.85 : 1,
    /^[a-z]7/.test(name) ? 1.05 : 1,
  ];
  const bySize = cpus * 0.034 + (memoryMiB / 1024) * 0.004;
  return factors.reduce((price, factor) => price * factor, bySize) + (accelerator?.count ?? 0) * 0.35;
}

/** What instances cost. No figure here is AWS's. */
export class PriceCatalog {
  readonly #ec2: Ec2;
  readonly #types: () => ReadonlyMap<string, InstanceType>;
  readonly #onDemand = new Map<string, number | undefined>();
  /** By type and zone, oldest first. An empty history is a type that the zone does not sell. */
  readonly #spot = new Map<string, SpotChange[]>();

  constructor(ec2: Ec2, types: () => ReadonlyMap<string, InstanceType>) {
    this.#ec2 = ec2;
    this.#types = types;
  }

  get types(): InstanceType[] {
    return [...this.#types().values()];
  }

  get zones(): string[] {
    return [...this.#ec2.zones.values()].map(({ name }) => name);
  }

  /** Undefined takes the type off the price list. */
  setOnDemand(type: string, price: number | undefined): void {
    this.#onDemand.set(type, price);
  }

  /** From now on. Undefined stops selling it there. */
  setSpot(type: string, price: number | undefined, zones: readonly string[] = this.zones): void {
    const known = this.#types().get(type);
    for (const zone of zones) {
      const earlier = known ? this.spotHistory(known, zone) : [];
      this.#spot.set(`${type} ${zone}`, price === undefined ? [] : [...earlier, { at: this.#ec2.world.now(), price }]);
    }
  }

  onDemand(type: InstanceType): number | undefined {
    return this.#onDemand.has(type.name) ? this.#onDemand.get(type.name) : derivedPrice(type);
  }

  /** Unless set, it is 35% of On-Demand in the first zone and a point more in each next, and was dearer yesterday. */
  spotHistory(type: InstanceType, zone: string): readonly SpotChange[] {
    const price = derivedPrice(type) * (0.35 + 0.01 * this.zones.indexOf(zone));
    const today = Math.floor(this.#ec2.world.now() / (24 * hourMs)) * 24 * hourMs;
    const usual = [
      { at: today - 30 * hourMs, price: price * 1.2 },
      { at: today - 6 * hourMs, price },
    ];
    return this.#spot.get(`${type.name} ${zone}`) ?? usual;
  }
}
