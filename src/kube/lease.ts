import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { keyOf } from "../api/ref.ts";
import { leases } from "../api/resources.ts";
import { formatMicroTime, parseTime } from "../api/time.ts";
import { acquiredAnnotation } from "../api/well-known.ts";
import type { Lease } from "../api/wire.ts";
import { type Clock, childAbortController, monotonicClock, sleep } from "../common/clock.ts";
import { messageOf, UserError } from "../common/errors.ts";
import type { Logger } from "../common/log.ts";
import { quote } from "../common/text.ts";
import type { CallOptions, KubeClient } from "./client.ts";
import { isConflict, isForbidden, isNotFound, retryOnConflict } from "./errors.ts";
import { lastHolderAnnotation } from "./lease-state.ts";

export interface LeaderElectorOptions {
  /** Should have connections of its own, so that a renewal never waits behind other requests. */
  readonly kube: KubeClient;
  readonly log: Logger;
  readonly namespace: string;
  readonly name: string;
  /** The silence after which others may take over. */
  readonly durationMs?: number;
  /** The time without a renewal after which the leader stops writing. Less than `durationMs`. */
  readonly renewDeadlineMs?: number;
  readonly retryMs?: number;
  /** Why the Lease must not be taken now. */
  readonly blocker?: () => Promise<string | undefined>;
  /** Must be monotonic. */
  readonly clock?: Clock;
}

/** The Lease, from when it is acquired until it is lost or released. */
export interface HeldLease {
  /** Aborts when the Lease is lost or given up. */
  readonly signal: AbortSignal;
  /** When the previous holder last renewed or released the Lease, by its own clock. */
  readonly predecessorAt?: number;
  /** Another controller has held the Lease since Ballast last did, so what Ballast stored does not tell all. */
  readonly followsAnother?: boolean;
  /** Evaluated at the moment of asking, since no timer has fired yet in a process that has just been resumed. */
  mayWrite(): boolean;
  /** Stops leading, and lets a standby take over at once. */
  release(): Promise<void>;
  /** Stops leading, and leaves the Lease to expire: for when writes may still be in flight. */
  abandon(): void;
}

interface Moment {
  readonly monotonic: number;
  readonly wall: number;
}

/** client-go's defaults. */
export const leaseDefaults = { durationMs: 15_000, renewDeadlineMs: 10_000, retryMs: 2000 } as const;
type Timing = Record<keyof typeof leaseDefaults, number>;
const toleratedSkewMs = 60_000;
const renewalsBetweenRivalChecks = 5;

function checkSettings(
  { name, namespace }: LeaderElectorOptions,
  { durationMs, renewDeadlineMs, retryMs }: Timing,
): void {
  const isLabel = (text: string): boolean => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(text);
  const remedy = "Use lower-case letters, digits and hyphens.";
  if (!name.split(".").every(isLabel)) throw new UserError(`${quote(name)} cannot be the name of a Lease. ${remedy}`);
  if (!isLabel(namespace)) throw new UserError(`${quote(namespace)} cannot be the namespace of a Lease. ${remedy}`);
  if (!(0 < retryMs && retryMs < renewDeadlineMs && renewDeadlineMs < durationMs)) {
    throw new UserError(
      `The Lease's retry period (${retryMs / 1000}s), renew deadline (${renewDeadlineMs / 1000}s) and duration (${durationMs / 1000}s) must each be shorter than the next, and above zero. Change the --leader-elect flags.`,
    );
  }
}

/** Leader election that interoperates with client-go's on the same Lease. */
export class LeaderElector {
  readonly identity = `${hostname()}_${randomUUID()}`;
  /** Why the last attempt failed, with the remedy, unless another merely held the Lease. */
  obstacle: string | undefined;
  readonly #options: LeaderElectorOptions;
  readonly #clock: Clock;
  readonly #timing: Timing;
  /** When each Lease was first seen in its present form. Other hosts' clocks do not decide expiry. */
  readonly #lastSeen = new Map<string, { form: string; since: number; changed: boolean }>();
  #said: string | undefined;
  #warnedOfBlindness = false;

  constructor(options: LeaderElectorOptions) {
    this.#options = options;
    this.#clock = options.clock ?? monotonicClock;
    this.#timing = {
      durationMs: options.durationMs ?? leaseDefaults.durationMs,
      renewDeadlineMs: options.renewDeadlineMs ?? leaseDefaults.renewDeadlineMs,
      retryMs: options.retryMs ?? leaseDefaults.retryMs,
    };
    checkSettings(options, this.#timing);
  }

  /**
   * Waits for the Lease. Undefined when `signal` aborts first. The Lease is held beyond `signal`, until it is released.
   */
  async acquire(signal: AbortSignal): Promise<HeldLease | undefined> {
    while (!signal.aborted) {
      try {
        const held = await this.#acquire(signal);
        if (held) return held;
      } catch (error) {
        const remedy = isForbidden(error)
          ? "Grant Ballast's role get, create and update on it, as the chart does."
          : "Ballast keeps trying.";
        if (!isConflict(error) && !signal.aborted) {
          this.obstacle = `Cannot acquire Lease ${keyOf(this.#options)}: ${messageOf(error)}. ${remedy}`;
          this.#say("warn", this.obstacle);
        }
      }
      await sleep(this.#clock, this.#timing.retryMs * (1 + Math.random() / 5), signal);
    }
    return undefined;
  }

  async #acquire(signal: AbortSignal): Promise<HeldLease | undefined> {
    const { kube, namespace, name, blocker } = this.#options;
    const call = { signal, timeoutMs: this.#timing.renewDeadlineMs };
    const lease = await kube.get(leases, { namespace, name }, call);
    if (this.#isHeldByAnother(lease)) {
      this.obstacle = undefined;
      this.#say("info", `Standing by: Lease ${keyOf(this.#options)} is held by another replica or controller.`);
      return undefined;
    }
    const obstacle = (await this.#rival(call)) ?? (await blocker?.());
    if (obstacle) {
      this.obstacle = obstacle;
      this.#say("warn", obstacle);
      return undefined;
    }
    if (signal.aborted) return undefined;
    const sentAt = this.#moment();
    // Not cut short by `signal`: a Lease that was taken unawares could not be released.
    const held = await this.#claim(lease, { timeoutMs: call.timeoutMs });
    this.obstacle = undefined;
    this.#say("info", `Leading: took Lease ${keyOf(this.#options)} as ${this.identity}.`);
    const marked = lease?.metadata.annotations?.[acquiredAnnotation];
    const followsAnother = marked !== undefined && marked !== lease?.spec?.acquireTime;
    return { ...this.#hold(held, sentAt), predecessorAt: parseTime(lease?.spec?.renewTime), followsAnother };
  }

  #claim(lease: Lease | undefined, call: CallOptions): Promise<Lease> {
    const { kube, namespace, name } = this.#options;
    const now = formatMicroTime(Date.now());
    const isOurs = lease?.spec?.holderIdentity === this.identity;
    const spec = {
      ...lease?.spec,
      ...(!isOurs && { acquireTime: now, leaseTransitions: lease ? (lease.spec?.leaseTransitions ?? 0) + 1 : 0 }),
      holderIdentity: this.identity,
      leaseDurationSeconds: Math.ceil(this.#timing.durationMs / 1000),
      renewTime: now,
    };
    const annotations = { ...lease?.metadata.annotations, [acquiredAnnotation]: spec.acquireTime ?? "" };
    return lease
      ? kube.replace(leases, { ...lease, metadata: { ...lease.metadata, annotations }, spec }, call)
      : kube.create(leases, { metadata: { namespace, name, annotations }, spec }, call);
  }

  #hold(taken: Lease, takenAt: Moment): HeldLease {
    const { renewDeadlineMs, retryMs } = this.#timing;
    const { log } = this.#options;
    const ending = childAbortController(new AbortController().signal);
    const { signal } = ending;
    let renewedAt = takenAt;
    let lastFailure = "this process was stalled";
    const lose = (why: string): void => {
      if (!signal.aborted) this.#say("warn", `Stopped leading. ${why}`);
      ending.abort();
    };
    // The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
    const msLeft = (): number =>
      renewDeadlineMs - Math.max(this.#clock.now() - renewedAt.monotonic, Date.now() - renewedAt.wall);
    const mayWrite = (): boolean => !signal.aborted && msLeft() > 0;

    const keepRenewing = async (): Promise<void> => {
      for (let lease: Lease | undefined = taken; lease; ) {
        await sleep(this.#clock, Math.min(retryMs, msLeft()), signal);
        if (!mayWrite()) return lose(`Lease ${keyOf(this.#options)} was not renewed in time: ${lastFailure}.`);
        const sentAt = this.#moment();
        try {
          // One silent connection must not use up the whole deadline.
          lease = await this.#renew(lease, { signal, timeoutMs: Math.ceil(Math.min(msLeft(), renewDeadlineMs / 3)) });
          // A Lease that expired while the answer was in flight stays lost.
          if (mayWrite()) renewedAt = sentAt;
          lastFailure = "this process was stalled";
        } catch (error) {
          lastFailure = messageOf(error);
          log.debug({ error: lastFailure }, "the Lease could not be renewed");
        }
      }
      lose(`Lease ${keyOf(this.#options)} was taken over.`);
    };
    const renewing = keepRenewing();
    void this.#awaitRival(signal).then((rival) => rival && lose(rival));
    return {
      signal,
      mayWrite,
      abandon: () => ending.abort(),
      release: async () => {
        ending.abort();
        await renewing;
        await this.#vacate().catch((error: unknown) =>
          log.warn({ error: messageOf(error) }, "the Lease could not be released, and will expire"),
        );
      },
    };
  }

  /** Undefined when the Lease is now another's. */
  async #renew(known: Lease, call: CallOptions): Promise<Lease | undefined> {
    try {
      return await this.#claim(known, call);
    } catch (error) {
      if (!isConflict(error) && !isNotFound(error)) throw error;
      const lease = await this.#options.kube.get(leases, this.#options, call);
      return lease && lease.spec?.holderIdentity !== this.identity ? undefined : this.#claim(lease, call);
    }
  }

  async #vacate(): Promise<void> {
    const { kube } = this.#options;
    const call = { timeoutMs: 2000 };
    await retryOnConflict(async () => {
      const lease = await kube.get(leases, this.#options, call);
      if (lease?.spec?.holderIdentity !== this.identity) return;
      const spec = {
        ...lease.spec,
        holderIdentity: "",
        leaseDurationSeconds: 1,
        renewTime: formatMicroTime(Date.now()),
      };
      const annotations = { ...lease.metadata.annotations, [lastHolderAnnotation]: this.identity };
      await kube.replace(leases, { ...lease, metadata: { ...lease.metadata, annotations }, spec }, call);
    });
  }

  #isHeldByAnother(lease: Lease | undefined): boolean {
    if (lease) return this.#mayBeLive(lease) && lease.spec?.holderIdentity !== this.identity;
    // Whoever held a deleted Lease continues to write until its next renewal, which makes the Lease anew.
    const last = this.#lastSeen.get(keyOf(this.#options));
    return last !== undefined && this.#clock.now() - last.since < this.#timing.durationMs;
  }

  #mayBeLive({ metadata, spec }: Lease): boolean {
    const key = keyOf(metadata);
    if (!spec?.holderIdentity) {
      this.#lastSeen.delete(key);
      return false;
    }
    const form = `${spec.holderIdentity} ${spec.renewTime}`;
    const before = this.#lastSeen.get(key);
    const lastSeen = before?.form === form ? before : { form, since: this.#clock.now(), changed: before !== undefined };
    this.#lastSeen.set(key, lastSeen);
    return this.#clock.now() - lastSeen.since < (spec.leaseDurationSeconds ?? 0) * 1000;
  }

  /** A Lease excludes only within its namespace. This finds a controller that leads under the same name elsewhere. */
  async #rival(call: CallOptions): Promise<string | undefined> {
    const { kube, namespace, name, log } = this.#options;
    const namesakes = await kube.list(leases, { ...call, fieldSelector: `metadata.name=${name}` }).catch((error) => {
      if (!isForbidden(error)) throw error;
      if (!this.#warnedOfBlindness) {
        log.warn("A controller in another namespace would go unnoticed. Grant Ballast's role list on all Leases.");
      }
      this.#warnedOfBlindness = true;
      return [];
    });
    const [rival] = namesakes.filter(
      (lease) => lease.metadata.namespace !== namespace && this.#mayBeLive(lease) && !this.#isLongDead(lease),
    );
    if (!rival) return undefined;
    return `Not acting: Lease ${keyOf(rival.metadata)} is held by ${quote(rival.spec?.holderIdentity ?? "")}, so another controller is doing this job. Stop it, or have both use one namespace for the Lease. Separate shards need different Lease names.`;
  }

  /** Uninstalling leaves a Lease behind, which must not delay every start. */
  #isLongDead({ metadata, spec }: Lease): boolean {
    const expiredAt = (parseTime(spec?.renewTime) ?? 0) + (spec?.leaseDurationSeconds ?? 0) * 1000;
    return !this.#lastSeen.get(keyOf(metadata))?.changed && Date.now() - expiredAt > toleratedSkewMs;
  }

  async #awaitRival(signal: AbortSignal): Promise<string | undefined> {
    while (!signal.aborted) {
      await sleep(this.#clock, this.#timing.retryMs * renewalsBetweenRivalChecks, signal);
      // A failure to reach the cluster is left to the renewals.
      const rival = await this.#rival({ signal }).catch(() => undefined);
      if (rival) return rival;
    }
    return undefined;
  }

  #moment(): Moment {
    return { monotonic: this.#clock.now(), wall: Date.now() };
  }

  #say(level: "info" | "warn", message: string): void {
    this.#options.log[message === this.#said ? "debug" : level](message);
    this.#said = message;
  }
}
