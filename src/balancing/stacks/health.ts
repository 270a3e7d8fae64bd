// An Ingress has no conditions, so what a GitOps tool needs to assess it, or a Service, goes into two annotations.

import { keyOf, type ObjectRef } from "../../api/ref.ts";
import type { Resource } from "../../api/resources.ts";
import { labelValue } from "../../api/selector.ts";
import type { KubeObject } from "../../api/wire.ts";
import type { Problem } from "../../changes/problem.ts";
import { groupBy } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import { hasStatus, isConflict, unlessNotFound } from "../../kube/errors.ts";
import { WorkQueue } from "../../kube/queue.ts";
import type { Cache } from "../../kube/watches.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { healthAnnotation, type Member, reasonAnnotation } from "../model/objects.ts";
import { stackKey } from "../model/stack-id.ts";
import { type Health, healthOf } from "./decide/health.ts";
import { isUnclaimedReason, unclaimedScope } from "./decide/unclaimed.ts";
import type { BalancingDeps } from "./deps.ts";

export interface HealthCaches {
  readonly resource: Resource;
  readonly objects: Cache<Member>;
  /** Only the objects that have the annotations. */
  readonly shown: Cache<Health>;
}

function trimHealth({ metadata: { annotations } }: KubeObject): Health | undefined {
  const level = labelValue(annotations, healthAnnotation);
  return level === undefined ? undefined : { level, reason: labelValue(annotations, reasonAnnotation) ?? "" };
}

/** Declares the caches of each kind whose health is annotated. They share the controller's watches. */
export function watchHealth({ context, settings, objects }: BalancingDeps): HealthCaches[] {
  if (!settings.flag("annotate-health") || context.options("dry-run")) return [];
  const { bySource, gateway } = objects.caches;
  const usual = { namespace: settings.flag("watch-namespace") };
  return [...bySource].flatMap(([{ resource }, cache]) => {
    const isOptional = cache === gateway.gateways;
    if (isOptional && !gateway.watched.has(resource)) return [];
    const shown = context.watches.cache(resource, { ...usual, optional: isOptional, trim: trimHealth });
    return { resource, objects: cache, shown };
  });
}

/** Keeps the annotations of one kind equal to its objects' active problems, until the signal aborts. */
export class HealthAnnotator {
  readonly #kind: HealthCaches;
  readonly #leader: Pick<LeaderContext, "kube" | "signal">;
  readonly #region: string;
  readonly #queue: WorkQueue;
  /** By object, then by the stack that has them. */
  readonly #problems = new Map<string, Map<string, readonly Problem[]>>();
  readonly #objectsOf = new Map<string, readonly string[]>();
  /**
   * What an earlier leader annotated, with the stacks yet to be reconciled. Until they are, it may still have problems.
   */
  readonly #unreported = new Map<string, Set<string>>();

  constructor({ context }: BalancingDeps, kind: HealthCaches, leader: Pick<LeaderContext, "kube" | "signal">) {
    const { clock, log } = context;
    this.#kind = kind;
    this.#leader = leader;
    this.#region = context.aws.region;
    const handle = (key: string): Promise<void> => this.#write(key);
    this.#queue = new WorkQueue({ name: `${kind.resource.plural}-health`, workers: 2, clock, log, handle });
  }

  /** For a new leader, which leaves what it finds as it is until it has reconciled the object's stacks. */
  inherit({ objects }: BalancingDeps): this {
    const kind = this.#kind;
    for (const key of kind.shown.keys()) {
      const object = kind.objects.get(key);
      const stacks = (object ? objects.stacksOf(object) : []).map(stackKey);
      if (object && isUnclaimedReason(kind.shown.get(key)?.reason ?? "")) stacks.push(unclaimedScope(object.kind, key));
      if (stacks.length > 0) this.#unreported.set(key, new Set(stacks));
      for (const stack of stacks) this.#objectsOf.set(stack, [...(this.#objectsOf.get(stack) ?? []), key]);
    }
    return this;
  }

  async run(): Promise<void> {
    // Only a removal is undone. Two shards that both have something to say would otherwise take turns for ever.
    const unsubscribe = this.#kind.shown.onChange((now, _before, key) => {
      if (!now && this.#problems.has(key)) this.#queue.add(key);
    });
    await this.#queue.run(this.#leader.signal).finally(unsubscribe);
  }

  /** Replaces the problems of one stack. */
  update(stack: string, problems: readonly Problem[]): void {
    const ofKind = problems.filter(({ subject }) => subject.kind === this.#kind.resource.kind);
    const byObject = groupBy(ofKind, ({ subject }) => keyOf(subject));
    for (const key of new Set([...(this.#objectsOf.get(stack) ?? []), ...byObject.keys()])) {
      const byStack = this.#problems.get(key) ?? new Map<string, readonly Problem[]>();
      const now = byObject.get(key);
      const wasUnreported = this.#unreported.get(key)?.delete(stack);
      if (!wasUnreported && sameValue(byStack.get(stack) ?? [], now ?? [])) continue;
      if (now) byStack.set(stack, now);
      else byStack.delete(stack);
      if (byStack.size > 0) this.#problems.set(key, byStack);
      else this.#problems.delete(key);
      this.#queue.add(key);
    }
    if (byObject.size > 0) this.#objectsOf.set(stack, [...byObject.keys()]);
    else this.#objectsOf.delete(stack);
  }

  async #write(key: string): Promise<void> {
    if (this.#unreported.get(key)?.size) return;
    this.#unreported.delete(key);
    const { resource, objects, shown } = this.#kind;
    const object = objects.get(key);
    if (!object) return;
    const isThis = ({ uid }: ObjectRef): boolean => uid === undefined || uid === object.uid;
    const problems = [...(this.#problems.get(key)?.values() ?? [])].flat();
    const health = healthOf(
      problems.filter(({ subject }) => isThis(subject)),
      this.#region,
    );
    if (sameValue(health ?? null, shown.get(key) ?? null)) return;
    const annotations = { [healthAnnotation]: health?.level ?? null, [reasonAnnotation]: health?.reason ?? null };
    const patching = this.#leader.kube.patch(resource, object, { metadata: { uid: object.uid, annotations } });
    const after = await unlessNotFound(patching).catch((error: unknown) => {
      // The object has been replaced under its name.
      if (isConflict(error) || hasStatus(error, 422)) return undefined;
      throw error;
    });
    if (after) await shown.seen(after.metadata.resourceVersion, 1000);
  }
}
