import type { Change } from "../../changes/change.ts";
import type { Problem } from "../../changes/problem.ts";
import { runSliced } from "../../common/slices.ts";
import { clauseOf } from "../../common/text.ts";
import type { ScaleDownInput } from "../down/decide/input.ts";
import { optionsOfGroup, type ScaleDownOptions } from "../down/decide/options.ts";
import { describeDuration } from "../drain/decide/options.ts";
import { nodeRef } from "../fit/index.ts";
import { groupChanges, type NodeGroup } from "../groups/index.ts";
import type { TrackedLaunches } from "../launches/decide/track.ts";
import { because } from "../launches/deps.ts";
import { oldestReadingMs } from "../traffic/balancers.ts";
import type { ScaleUpInput } from "../up/decide/input.ts";
import { changesOf } from "../up/launcher.ts";
import { delaysOf } from "./decide/history.ts";
import type { MovesInput, MovesMemory } from "./decide/input.ts";
import { type MovesPlan, stepMoves } from "./decide/step.ts";
import type { MoveDeps } from "./deps.ts";
import { ImageReader } from "./images.ts";
import { MoveStore } from "./store.ts";

/** What has been read for one step of the moves. */
export interface MovesObservation extends Omit<MovesInput, "down" | "memory"> {
  readonly problems: readonly Problem[];
}

export interface MovesDecision extends Omit<MovesPlan, "problems"> {
  /** What the moves that begin now would write in the end: their launches, and their terminations. */
  readonly changes: readonly Change[];
  readonly problems: readonly Problem[];
}

export const replacesOutdated = (group: NodeGroup, { groupDefaults }: ScaleDownOptions): boolean =>
  optionsOfGroup(group, groupDefaults).replacesOutdated;

export function makesMoves(group: NodeGroup, { groupDefaults }: ScaleDownOptions): boolean {
  const { consolidate, maxAgeMs, replacesOutdated } = optionsOfGroup(group, groupDefaults);
  return consolidate !== "off" || maxAgeMs > 0 || replacesOutdated;
}

/** Reads what moves are decided from, and decides. It writes nothing. */
export class MoveDecider {
  readonly store: MoveStore;
  readonly #deps: MoveDeps;
  readonly #images: ImageReader;
  #lostAt: number | undefined;

  /** @param owner the name of the Lease */
  constructor(deps: MoveDeps, owner: string) {
    this.#deps = deps;
    this.store = new MoveStore({ kube: deps.kube, namespace: deps.namespace, owner });
    this.#images = new ImageReader(() => deps.aws.reads, deps.clock);
  }

  /** @throws KubeError when the record cannot be read */
  async observe(up: ScaleUpInput, tracked: TrackedLaunches): Promise<MovesObservation> {
    const { policy, paused, statusRef: subject } = this.#deps;
    await this.store.load();
    const { lost, foreign } = this.store;
    const { images, problems: unread } = await this.#images.read(
      up.groups.filter((group) => replacesOutdated(group, policy)),
    );
    const problems: Problem[] = unread.map((problem) => ({ ...problem, subject }));
    if (lost !== undefined) this.#lostAt ??= up.now;
    // What a lost record had ruled out is unknown, so no move begins for the length of a first back-off.
    const afterLossMs = delaysOf(up.policy).baseMs;
    const loss = up.now - (this.#lostAt ?? Number.NEGATIVE_INFINITY) < afterLossMs ? lost : undefined;
    if (foreign)
      problems.push({ code: "StateTooNew", subject, evidence: foreign, remedy: "Until then no move begins." });
    if (loss)
      problems.push({
        code: "StateLost",
        subject,
        evidence: loss,
        remedy: `It has been replaced, and no move begins for ${describeDuration(afterLossMs)}.`,
      });
    const fault = foreign ?? loss;
    return {
      up,
      tracked,
      paused,
      images,
      problems,
      hold: fault && clauseOf(fault),
      targets: await this.#readTargets(),
    };
  }

  /** Plans in slices, on a cluster state that holds still meanwhile. */
  async decide(
    observation: MovesObservation,
    down: ScaleDownInput,
    memory: MovesMemory | undefined,
  ): Promise<MovesDecision> {
    const { statusRef } = this.#deps;
    const plan = await down.state.whatIf(() =>
      runSliced(stepMoves({ ...observation, down, memory }, this.store.record)),
    );
    const terminations = plan.events.flatMap(({ move: { nodes, cause }, result }) =>
      (result === "started" ? nodes : []).map(({ name, instance, group }) => {
        const node = down.state.realNodes.get(name);
        return groupChanges.terminate(group, instance, because(cause, node ? nodeRef(node) : statusRef));
      }),
    );
    const problems = plan.problems.map(({ node, ...problem }) => ({
      ...problem,
      subject: node ? nodeRef(node) : statusRef,
    }));
    const changes = [...changesOf(plan.requests, observation.up.groups, statusRef), ...terminations];
    return { ...plan, changes, problems: [...observation.problems, ...problems] };
  }

  async #readTargets(): Promise<MovesInput["targets"]> {
    const { routes, balancers } = this.#deps.traffic;
    const isAwaited = this.store.record.moves.some(
      ({ stage, launches }) => stage === "launching" && launches.length > 0,
    );
    const readings = (isAwaited ? routes.ofNodes.filter(({ kind }) => kind === "instance") : []).map(
      async ({ binding }) =>
        [binding.spec.targetGroupARN ?? "", await balancers.targetsOf(binding, oldestReadingMs)] as const,
    );
    return new Map(await Promise.all(readings));
  }
}
