// Which requests are being followed, at which addresses, and what each may meet.
import { isDeepStrictEqual } from "node:util";
import { type Declaration, type Declarations, type Outcome, type Request, requestsOf, resolve } from "./declared.ts";

interface Expectation {
  readonly outcome: Outcome | undefined;
  /** The declarations that first gave this outcome. */
  readonly version: number;
  readonly at: number;
}

/** One request, sent to one address. */
export interface Track {
  readonly owner: string;
  readonly request: Request;
  readonly address: string;
  /** Oldest first, and only ever added to. */
  readonly expectations: Expectation[];
  /** The index of the oldest pledge that still holds. */
  oldest: number;
  /** When the owner's status stopped naming this address. */
  retiredAt?: number;
  isDeclared: boolean;
  isLost: boolean;
}

const sameRequest = (a: Request, b: Request): boolean =>
  a.host === b.host && a.path === b.path && a.port === b.port && a.client === b.client;

export class TrackedRequests {
  readonly tracks = new Set<Track>();
  readonly #versions: Declarations[] = [new Map()];
  readonly #addresses = new Map<string, string>();
  readonly #now: () => number;

  constructor(now: () => number) {
    this.#now = now;
  }

  /** The owners that declare requests, and whose status has never named a load balancer. */
  get unpublished(): string[] {
    return [...this.#current.keys()].filter((owner) => !this.#addresses.has(owner));
  }

  /** A status that loses its address changes nothing: clients go on using the last one. */
  update(owner: string, declaration: Declaration | undefined, address: string | undefined): void {
    if (!isDeepStrictEqual(declaration, this.#current.get(owner))) {
      const next = new Map(this.#current);
      if (declaration) next.set(owner, declaration);
      else next.delete(owner);
      this.#versions.push(next);
      for (const track of this.tracks) this.#expect(track, this.#versions.length - 1);
    }
    if (!declaration) this.#addresses.delete(owner);
    else if (address) this.#publish(owner, address);
    this.#follow(owner, declaration ? requestsOf(declaration) : []);
  }

  get #current(): Declarations {
    return this.#versions.at(-1) ?? new Map();
  }

  #of(owner: string): Track[] {
    return [...this.tracks].filter((track) => track.owner === owner && track.retiredAt === undefined);
  }

  #expect({ owner, request, expectations }: Track, version: number): void {
    const outcome = resolve(this.#versions[version] ?? new Map(), owner, request);
    if (expectations.length > 0 && isDeepStrictEqual(outcome, expectations.at(-1)?.outcome)) return;
    expectations.push({ outcome, version, at: this.#now() });
  }

  /** A new address owes at once what the old one did. */
  #publish(owner: string, address: string): void {
    this.#addresses.set(owner, address);
    for (const track of this.#of(owner).filter((one) => one.address !== address)) {
      this.tracks.add({ ...track, address, expectations: [...track.expectations], isLost: false });
      track.retiredAt = this.#now();
    }
  }

  #follow(owner: string, requests: readonly Request[]): void {
    const known = this.#of(owner);
    for (const track of known) track.isDeclared = requests.some((request) => sameRequest(request, track.request));
    const address = this.#addresses.get(owner);
    if (!address) return;
    // A broader rule may serve a new request already, as any version says that the controller can still be at.
    const latest = this.#versions.length - 1;
    const pending = known.flatMap(({ expectations, oldest }) => expectations[oldest + 1]?.version ?? []);
    const from = known.length === 0 ? undefined : Math.min(latest, ...pending) - 1;
    for (const request of requests) {
      if (known.some((track) => sameRequest(request, track.request))) continue;
      const expectations = from === undefined ? [{ outcome: undefined, version: 0, at: 0 }] : [];
      const track: Track = { owner, request, address, expectations, oldest: 0, isDeclared: true, isLost: false };
      for (let version = from ?? latest; version <= latest; version++) this.#expect(track, version);
      known.push(track);
      this.tracks.add(track);
    }
  }
}
