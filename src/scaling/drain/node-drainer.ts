import { childAbortController } from "../../common/clock.ts";
import { type Node, nodeRef } from "../fit/index.ts";
import type { DrainDeps, Termination } from "./deps.ts";
import type { Drain } from "./drain.ts";
import { Evictor } from "./evictor.ts";
import { TargetDrainer } from "./target-drainer.ts";

interface DrainRequest {
  readonly node: Node;
  readonly instanceId: string;
  /** Completes "evicted, as ...". */
  readonly why: string;
}

type Work = (drain: Drain) => Promise<void>;

/** Runs the drains of scale-down and of interruptions, so that no two of them count on each other's pods or targets. */
export class NodeDrainer {
  /** By node name: the instances that were terminated, which AWS may keep listing. Scale-down expires them. */
  readonly terminated = new Map<string, { readonly instanceId: string; readonly at: number }>();
  readonly #deps: DrainDeps;
  readonly #evictor = new Evictor();
  readonly #targetDrainers = new Set<TargetDrainer>();
  /** By node name: each stops a drain that can be given up, and resolves once it has ended. */
  readonly #stoppers = new Map<string, () => Promise<unknown>>();

  constructor(deps: DrainDeps) {
    this.#deps = deps;
  }

  /** Runs a drain that Ballast chose. `takeOver` cuts it short. */
  drain(request: DrainRequest, work: Work): Promise<void> {
    const { name } = request.node;
    const life = childAbortController(this.#deps.signal);
    const task = this.#run(request, life.signal, work).finally(() => {
      life.abort();
      this.#stoppers.delete(name);
    });
    this.#stoppers.set(name, () => {
      life.abort();
      return Promise.allSettled([task]);
    });
    return task;
  }

  /** Runs a drain that AWS has forced, in place of any other of the node. */
  async takeOver(request: DrainRequest, signal: AbortSignal, work: Work): Promise<void> {
    await this.#stoppers.get(request.node.name)?.();
    await this.#run(request, signal, work);
  }

  async terminate(node: Node, termination: Omit<Termination, "subject">): Promise<void> {
    await this.#deps.terminate({ ...termination, subject: nodeRef(node) });
    this.terminated.set(node.name, { instanceId: termination.instanceId, at: this.#deps.clock.now() });
  }

  async #run({ node, instanceId, why }: DrainRequest, signal: AbortSignal, work: Work): Promise<void> {
    const targets = new TargetDrainer(this.#deps, { node, instanceId }, this.#targetDrainers);
    try {
      await work({ ...this.#deps, node, why, signal, targets, evictor: this.#evictor });
    } finally {
      targets.close();
    }
  }
}
