// Checks after every write that access widens only on request.
import { isDeepStrictEqual } from "node:util";
import type { Account } from "../../aws/index.ts";
import { clientsOn, type Declaration } from "../declared.ts";
import { isWithin } from "../ranges.ts";
import { type Excess, isCurrent, isPublic, narrows, outdated, unrequested } from "./excess.ts";
import { fingerprintOf, type Guard, type LiveRoute, routesOf } from "./routes.ts";

export interface Violation {
  readonly kind: "widened" | "cut off" | "not narrowed";
  readonly what: Excess;
  /** As in `Ingress shop/web`. */
  readonly owner: string;
  readonly route: string;
  /** What had just happened. */
  readonly after: string;
  readonly at: number;
}

interface History {
  /** Oldest first. `until` is when a version was replaced. */
  readonly versions: { readonly declaration: Declaration | undefined; until: number }[];
  /** By group, since each is reconciled by itself: the oldest version on which the controller may still be acting. */
  readonly oldest: Map<string, number>;
  /** The addresses that it has left, and whose overlap may end early. */
  readonly narrowed: Set<string>;
  address?: string;
}

/** One range of clients on one route. */
interface Exposure {
  readonly owner: string;
  readonly route: LiveRoute;
  readonly range: string;
}

export interface AccessOptions {
  /** How long a replaced declaration counts as a request, unless a write shows that its successor has been seen. */
  readonly patienceMs: number;
  /** Runs the check once the cluster's latest objects have been passed to `update`. */
  readonly onceCaughtUp: (check: () => void) => void;
}

export const describeViolation = ({ owner, route, kind, what, after }: Violation): string =>
  `${owner}, ${route}: ${kind} (${what}) after ${after}`;

function describeExposure({ route, range }: Exposure): string {
  const { host, port, path, address } = route;
  return `${host}:${port}${path} from ${range} on ${route.isPublic ? "public" : "internal"} ${address.split(".")[0]}`;
}

const isSameUrl = (a: LiveRoute, b: LiveRoute): boolean => a.port === b.port && a.host === b.host && a.path === b.path;

export class AccessChecker {
  readonly violations: Violation[] = [];
  readonly #aws: Account;
  readonly #options: AccessOptions;
  readonly #histories = new Map<string, History>();
  readonly #published = new Set<string>();
  /** By ARN. */
  readonly #balancers = new Map<string, { fingerprint: string; routes: LiveRoute[] }>();
  /** By address, deleted load balancers included. */
  readonly #places = new Map<string, Pick<LiveRoute, "group" | "isPublic">>();
  /** By group. */
  readonly #settingsChangedAt = new Map<string, number>();

  /** What is live at the start was asked for, as far as can be known. */
  constructor(aws: Account, options: AccessOptions) {
    this.#aws = aws;
    this.#options = options;
    this.look("the start");
  }

  update(owner: string, declaration: Declaration | undefined, address: string | undefined): void {
    const history: History = this.#histories.get(owner) ?? { versions: [], oldest: new Map(), narrowed: new Set() };
    this.#histories.set(owner, history);
    const latest = history.versions.at(-1);
    if (!latest || !isDeepStrictEqual(latest.declaration, declaration)) {
      if (latest) latest.until = this.#aws.elb.world.now();
      history.versions.push({ declaration, until: Infinity });
      const before = latest?.declaration;
      if (declaration && before?.group === declaration.group && !isDeepStrictEqual(before.shared, declaration.shared)) {
        this.#settingsChangedAt.set(declaration.group, this.#aws.elb.world.now());
      }
      this.#noteNarrowed(this.#exposures().filter((one) => one.owner === owner));
    }
    if (!address || address === history.address) return;
    history.address = address;
    if (isCurrent(this.#places.get(address) ?? { group: "", isPublic: false }, declaration)) {
      history.narrowed.delete(address);
    }
    this.#published.add(address);
    this.look("the address was published");
  }

  look(after: string): void {
    const { elb, waf } = this.#aws;
    for (const [arn, { routes }] of this.#balancers) {
      if (elb.loadBalancers.has(arn)) continue;
      this.#balancers.delete(arn);
      this.#compare(routes, [], after);
    }
    const { associations } = waf;
    for (const [arn, balancer] of elb.loadBalancers) {
      // AWS takes a web ACL only once the load balancer is active, so it is owed only once the address is known.
      const hasWebAcl = associations.has(arn) || !this.#published.has(balancer.dnsName.toLowerCase());
      const fingerprint = fingerprintOf(this.#aws, balancer, hasWebAcl);
      const before = this.#balancers.get(arn);
      if (before?.fingerprint === fingerprint) continue;
      const routes = routesOf(this.#aws, balancer, hasWebAcl);
      this.#balancers.set(arn, { fingerprint, routes });
      for (const route of routes) this.#places.set(route.address, route);
      this.#compare(before?.routes ?? [], routes, after);
    }
  }

  /** The access that is live, and that the latest declarations take away. */
  excess(): Violation[] {
    return this.#exposures().flatMap((exposure) => {
      const what = outdated(this.#latest(exposure.owner), exposure.route, exposure.range);
      return what ? [this.#violation("not narrowed", what, exposure, "convergence")] : [];
    });
  }

  /** The owners whose load balancer still has a guard that they have turned off. No request would show that. */
  stillGuarded(): string[] {
    const behind = this.#exposures().filter(({ owner, route: { address, guards, port } }) => {
      const { own = {} } = this.#latest(owner) ?? {};
      const isOff = (guard: Guard): boolean => own[guard === "web ACL" ? guard : `${guard} ${port}`] === "off";
      return address === this.#histories.get(owner)?.address && guards.some(isOff);
    });
    return [...new Set(behind.map(({ owner }) => owner))];
  }

  /** Whether the owner's status still names a load balancer that it has left. */
  isMoving(owner: string): boolean {
    const place = this.#places.get(this.#histories.get(owner)?.address ?? "");
    const latest = this.#latest(owner);
    return place !== undefined && latest !== undefined && !isCurrent(place, latest);
  }

  /** Whether an edit has narrowed what the owner left at this address, which may end the overlap. */
  hasNarrowed(owner: string, address: string): boolean {
    return this.#histories.get(owner)?.narrowed.has(address) === true;
  }

  /** Whether the others in the group at this address have changed its settings since the owner left it. */
  hasChangedSinceLeaving(owner: string, address: string): boolean {
    const { group = "" } = this.#places.get(address) ?? {};
    const last = this.#histories.get(owner)?.versions.findLast(({ declaration }) => declaration?.group === group);
    return (this.#settingsChangedAt.get(group) ?? 0) >= (last?.until ?? Infinity);
  }

  #latest(owner: string): Declaration | undefined {
    return this.#histories.get(owner)?.versions.at(-1)?.declaration;
  }

  #ownerOf({ backend }: LiveRoute): string | undefined {
    if (backend.startsWith("Service ")) return backend;
    if (backend.includes(" on ")) return [...this.#histories.keys()].find((one) => one.replace("/", "-") === backend);
    const owners = [...this.#histories.keys()].filter((owner) => backend.startsWith(`${owner}-`));
    return owners.sort((a, b) => b.length - a.length)[0];
  }

  #exposures(routes: readonly LiveRoute[] = [...this.#balancers.values()].flatMap((one) => one.routes)): Exposure[] {
    return routes.flatMap((route) => {
      const owner = this.#ownerOf(route);
      return owner ? route.ranges.map((range) => ({ owner, route, range })) : [];
    });
  }

  #violation(kind: Violation["kind"], what: Excess, exposure: Exposure, after: string): Violation {
    return {
      kind,
      what,
      owner: exposure.owner,
      route: describeExposure(exposure),
      after,
      at: this.#aws.elb.world.now(),
    };
  }

  #noteNarrowed(exposures: readonly Exposure[]): void {
    for (const { owner, route } of exposures) {
      const latest = this.#latest(owner);
      if (!isCurrent(route, latest) && narrows(latest, route)) this.#histories.get(owner)?.narrowed.add(route.address);
    }
  }

  #compare(before: readonly LiveRoute[], now: readonly LiveRoute[], after: string): void {
    if (this.#histories.size === 0) return;
    const [was, is] = [this.#exposures(before), this.#exposures(now)];
    const isAmong = (all: readonly Exposure[], { owner, route, range }: Exposure): boolean =>
      all.some(
        (one) =>
          one.owner === owner &&
          isSameUrl(one.route, route) &&
          isWithin([one.range], range) &&
          one.route.guards.every((guard) => route.guards.includes(guard)),
      );
    for (const exposure of is) if (!isAmong(was, exposure)) this.#onGain(exposure, after);
    for (const exposure of was) {
      if (isAmong(is, exposure)) continue;
      this.#onLoss(exposure);
      const left = now.filter((route) => isSameUrl(route, exposure.route) && this.#ownerOf(route) === exposure.owner);
      const isBlocked = left.length > 0 && !left.some(({ ranges }) => isWithin(ranges, exposure.range));
      if (isBlocked) this.#onBlock(exposure, after);
    }
    this.#noteNarrowed(is);
  }

  #onGain(exposure: Exposure, after: string): void {
    const { owner, route, range } = exposure;
    const at = this.#aws.elb.world.now();
    const oldest = this.#histories.get(owner)?.oldest.get(route.group) ?? 0;
    const request = (): number =>
      this.#histories
        .get(owner)
        ?.versions.findIndex(
          ({ declaration, until }, index) =>
            index >= oldest && at - until < this.#options.patienceMs && !unrequested(declaration, route, range),
        ) ?? -1;
    const index = request();
    if (index >= 0) {
      this.#histories.get(owner)?.oldest.set(route.group, index);
      return;
    }
    this.#options.onceCaughtUp(() => {
      const what = request() < 0 && unrequested(this.#latest(owner), route, range);
      if (what) this.violations.push({ ...this.#violation("widened", what, exposure, after), at });
    });
  }

  /** Access that is taken away shows that the controller has seen the first version that no longer asks for it. */
  #onLoss({ owner, route, range }: Exposure): void {
    const history = this.#histories.get(owner);
    if (!history) return;
    const oldest = history.oldest.get(route.group) ?? 0;
    const asks = history.versions.map(({ declaration }) => !unrequested(declaration, route, range));
    const first = asks[oldest] ? asks.indexOf(false, oldest) : -1;
    if (first > 0) history.oldest.set(route.group, first);
  }

  /** An internal load balancer keeps its clients while a public one replaces it, until a later edit changes them. */
  #onBlock(exposure: Exposure, after: string): void {
    const { owner, route, range } = exposure;
    if (route.isPublic) return;
    const violation = this.#violation("cut off", "source range", exposure, after);
    this.#options.onceCaughtUp(() => {
      const all = this.#histories.get(owner)?.versions.map(({ declaration }) => declaration) ?? [];
      const last = all.findLastIndex((declaration) => isCurrent(route, declaration));
      const successor = all[last + 1];
      if (!successor || unrequested(all[last], route, range)) return;
      const keepsIt = (one: Declaration | undefined): boolean =>
        one?.group === route.group &&
        isPublic(one) &&
        !outdated(one, route, range) &&
        isDeepStrictEqual(one.paths, all[last]?.paths) &&
        isDeepStrictEqual(clientsOn(one, route.port), clientsOn(successor, route.port));
      if (all.slice(last + 1).every(keepsIt)) this.violations.push(violation);
    });
  }
}
