import { messageOf } from "../../src/common/errors.ts";
import { type WaitOptions, waitFor } from "../host/wait.ts";
import type { Sandbox } from "../index.ts";
import { AccessChecker, type Violation } from "./access/index.ts";
import { Backends } from "./backends.ts";
import { followCluster } from "./cluster.ts";
import type { Backend } from "./declared.ts";
import { type Allowed, faultIn, fulfils, superseded } from "./evaluate.ts";
import { UserObjects } from "./objects.ts";
import { type Fault, type Trace, Tracer } from "./tracer.ts";
import { type Track, TrackedRequests } from "./tracked-requests.ts";

export { describeViolation, type Violation } from "./access/index.ts";
export type { LossKind } from "./tracer.ts";

/** Times are on the sandbox's clock, but for `intervalMs`. */
export interface CheckerOptions {
  /** How long clients go on using an address after the status has named another. */
  readonly dnsMs?: number;
  /** How long a replaced declaration is allowed, where it cannot be told whether its successor has taken effect. */
  readonly patienceMs?: number;
  /** How often to route though nothing has happened, since health and draining also change with time alone. */
  readonly intervalMs?: number;
}

export interface NarrowingOptions extends WaitOptions {
  /** When the controller last started, or Infinity while it is down. The time allowed begins again then. */
  readonly runningSince?: () => number;
}

/** One request that began to fail. It counts again only after it has been served in between. */
export interface Loss extends Fault {
  /** As in `Ingress shop/web`. */
  readonly owner: string;
  readonly request: string;
  /** What had just happened. */
  readonly after: string;
  readonly at: number;
}

const isIn = (owner: string, namespace: string | undefined): boolean =>
  namespace === undefined || owner.includes(` ${namespace}/`);

const describeRequest = ({ request: { host, port, path, client } }: Track): string =>
  `${host}:${port}${path} from ${client}`;

export const describeLoss = ({ owner, request, kind, detail, after }: Loss): string =>
  `${owner}, ${request}: ${kind} after ${after}: ${detail}`;

/** Routes every declared request after each write to AWS and each change of a pod, node or instance. It sends nothing. */
export class TrafficChecker {
  /** How many requests have been routed. */
  routed = 0;
  readonly #now: () => number;
  readonly #tracked: TrackedRequests;
  readonly #backends: Backends;
  readonly #access: AccessChecker;
  readonly #tracer: Tracer;
  readonly #options: Required<CheckerOptions>;
  readonly #stopping = new AbortController();
  readonly #catchUp: () => Promise<void>;
  readonly #losses: Loss[] = [];
  readonly #checks: (() => void)[] = [];
  #confirming: Promise<void> = Promise.resolve();
  #failure: unknown;

  /** From now on the simulation's health checks heed security groups. */
  constructor({ aws, kube, kubelets, clock }: Sandbox, options: CheckerOptions = {}) {
    const { dnsMs = 500, patienceMs = 120_000, intervalMs = 100 } = options;
    const { signal } = this.#stopping;
    aws.elb.heedsSecurityGroups = true;
    this.#options = { dnsMs, patienceMs, intervalMs };
    this.#now = () => clock.now();
    this.#tracked = new TrackedRequests(this.#now);
    this.#backends = new Backends(this.#now, patienceMs);
    this.#tracer = new Tracer(aws, kubelets);
    const onNodeChange = (name: string): void => this.#look(`node ${name} changed`);
    this.#access = new AccessChecker(aws, { patienceMs, onceCaughtUp: (check) => this.#onceCaughtUp(check) });
    const objects = new UserObjects(aws, (owner, declaration, address) => {
      this.#tracked.update(owner, declaration, address);
      this.#access.update(owner, declaration, address);
    });
    this.#catchUp = followCluster(kube, { objects, backends: this.#backends, onNodeChange }, signal);
    const timer = setInterval(() => this.#look("a moment"), intervalMs).unref();
    const subscriptions = [
      aws.onCall(({ write, error, operation }) => write && !error && this.#look(operation)),
      aws.onCall(({ write, error, operation }) => write && !error && this.#access.look(operation)),
      aws.ec2.onInstanceChange(({ id, state }) => this.#look(`${id} became ${state}`)),
      kubelets.onPodChange(() => this.#look("a pod changed")),
      () => clearInterval(timer),
    ];
    for (const unsubscribe of subscriptions) signal.addEventListener("abort", () => unsubscribe());
  }

  async losses(namespace?: string): Promise<Loss[]> {
    this.#look("a moment");
    await this.#confirming;
    if (this.#failure) throw this.#failure;
    return this.#losses.filter(({ owner }) => isIn(owner, namespace));
  }

  async violations(namespace?: string): Promise<Violation[]> {
    await this.#confirming;
    if (this.#failure) throw this.#failure;
    return this.#access.violations.filter(({ owner }) => isIn(owner, namespace));
  }

  /**
   * Waits until no load balancer gives more access than was last declared. What is left `withinMs` after the statuses
   * name the right load balancers counts as a violation.
   */
  async narrowed(namespace: string | undefined, withinMs: number, options: NarrowingOptions = {}): Promise<void> {
    await this.#catchUp();
    const excess = (): Violation[] => this.#access.excess().filter(({ owner }) => isIn(owner, namespace));
    const hasMoved = (): boolean => !excess().some(({ owner }) => this.#access.isMoving(owner));
    await waitFor("the new load balancer's address", hasMoved, options);
    const movedAt = this.#now();
    const isOverdue = (): boolean => this.#now() - Math.max(movedAt, options.runningSince?.() ?? 0) >= withinMs;
    await waitFor("access to narrow", () => excess().length === 0 || isOverdue(), options);
    this.#access.violations.push(...excess());
  }

  /** Waits until the statuses name the load balancers that were last declared. */
  async moved(namespace: string, options: WaitOptions = {}): Promise<void> {
    const isMoving = ({ owner }: Track): boolean => isIn(owner, namespace) && this.#access.isMoving(owner);
    await waitFor("the new load balancer's address", () => ![...this.#tracked.tracks].some(isMoving), options);
  }

  /** The requests that are not yet served as last declared. */
  pending(namespace?: string): string[] {
    const behind = [...this.#tracked.tracks].filter(
      (track) => isIn(track.owner, namespace) && track.retiredAt === undefined && !this.#hasArrived(track),
    );
    return [
      ...this.#tracked.unpublished.filter((owner) => isIn(owner, namespace)).map((owner) => `${owner} has no address`),
      ...this.#access
        .stillGuarded()
        .filter((owner) => isIn(owner, namespace))
        .map((owner) => `${owner} keeps its web ACL or mutual TLS`),
      ...behind.map((track) => `${track.owner}, ${describeRequest(track)}`),
    ];
  }

  /** Waits until all that has been declared so far is in effect. Losing nothing is easy for one who changes nothing. */
  async converged(namespace?: string, options: WaitOptions = {}): Promise<void> {
    await this.#catchUp();
    try {
      await waitFor("the declared routes", () => this.pending(namespace).length === 0, options);
    } catch (error) {
      options.signal?.throwIfAborted();
      throw new Error(`${messageOf(error)} Not in effect: ${this.pending(namespace).join("; ")}`);
    }
    this.#look("a moment");
  }

  stop(): void {
    this.#stopping.abort();
  }

  /** A Service that does not exist is promised nothing. */
  #allowed({ expectations }: Track, from: number): Allowed {
    const outcomes = expectations.slice(from).map(({ outcome }) => outcome);
    const isOrphaned = outcomes.at(-1)?.backends.some((backend) => !this.#backends.exists(backend));
    return isOrphaned ? [...outcomes, undefined] : outcomes;
  }

  #hasArrived(track: Track): boolean {
    const allowed = this.#allowed(track, track.oldest);
    const wanted = allowed.at(-1);
    if (!wanted) return track.isDeclared || allowed.length === 1;
    const [{ address, request }, { fitsNow }] = [track, this.#backends];
    const isReady = (backend: Backend): boolean =>
      this.#tracer.standby(address, request).some((target) => fitsNow(target, backend));
    return fulfils(this.#tracer.trace(address, request), wanted, fitsNow) && (wanted.standby ?? []).every(isReady);
  }

  #look(after: string): void {
    const at = this.#now();
    const { fitsLately } = this.#backends;
    for (const track of this.#tracked.tracks) {
      const isOver = !track.isDeclared && track.oldest === track.expectations.length - 1;
      if (isOver || at - (track.retiredAt ?? at) > this.#options.dnsMs) {
        this.#tracked.tracks.delete(track);
        continue;
      }
      this.routed++;
      const trace = this.#tracer.trace(track.address, track.request);
      const isLost = faultIn(trace, this.#allowed(track, track.oldest), fitsLately) !== undefined;
      if (isLost && !track.isLost) this.#suspect(track, trace, after, at);
      track.isLost = isLost;
      if (track.oldest < track.expectations.length - 1) this.#advance(track, trace, at);
    }
  }

  #advance(track: Track, trace: Trace, now: number): void {
    const { expectations } = track;
    const { fitsLately, fitsNow } = this.#backends;
    const outcomes = expectations.slice(track.oldest).map(({ outcome }) => outcome);
    track.oldest += superseded(trace, outcomes, fitsLately);
    const latest = expectations.at(-1);
    const isLongMet =
      latest?.outcome && now - latest.at > this.#options.patienceMs && fulfils(trace, latest.outcome, fitsNow);
    if (isLongMet) track.oldest = expectations.length - 1;
  }

  /** Narrowing may end an overlap. And a group may keep out the clients of a member that is leaving it. */
  #isExcused({ owner, address, retiredAt }: Track, { kind }: Fault): boolean {
    if (retiredAt !== undefined && this.#access.hasNarrowed(owner, address)) return true;
    return (retiredAt !== undefined || kind === "closed port") && this.#access.hasChangedSinceLeaving(owner, address);
  }

  #suspect(track: Track, trace: Trace, after: string, at: number): void {
    const { owner, oldest } = track;
    this.#onceCaughtUp(() => {
      const fault = faultIn(trace, this.#allowed(track, oldest), this.#backends.fitsLately);
      if (!fault || this.#isExcused(track, fault)) return;
      this.#losses.push({ ...fault, owner, request: describeRequest(track), after, at });
    });
  }

  /** The controller may have seen an edit before the checker did, so what looks wrong is checked again once caught up. */
  #onceCaughtUp(check: () => void): void {
    if (this.#checks.push(check) > 1) return;
    const confirm = async (): Promise<void> => {
      const due = this.#checks.splice(0);
      await this.#catchUp();
      for (const one of due) one();
    };
    this.#confirming = this.#confirming.then(confirm).catch((error: unknown) => {
      this.#failure ??= error;
    });
  }
}
