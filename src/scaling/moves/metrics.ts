import type { Counter, Gauge, Registry } from "prom-client";
import { sharedCounter, sharedGauge } from "../../common/metrics.ts";
import { moveReasons } from "../down/decide/removal-reason.ts";
import type { MovesPlan } from "./decide/step.ts";

export class MoveMetrics {
  readonly #ended: Counter;
  readonly #present: Gauge;
  readonly #due: Gauge;

  constructor(registry: Registry) {
    this.#ended = sharedCounter(registry, "ballast_moves_total", "Moves that have ended, by reason and result.", [
      "reason",
      "result",
    ]);
    this.#present = sharedGauge(registry, "ballast_moves_in_progress", "Moves that have not ended, by reason.", [
      "reason",
    ]);
    this.#due = sharedGauge(registry, "ballast_nodes_due_for_retirement", "Nodes that are too old or outdated.", [
      "reason",
    ]);
  }

  count(events: MovesPlan["events"]): void {
    for (const { move, result } of events) if (result !== "started") this.#ended.inc({ reason: move.reason, result });
  }

  show({ moves }: MovesPlan["record"], retiring: MovesPlan["retiring"]): void {
    const due = [...retiring.values()];
    for (const reason of moveReasons) {
      this.#present.set({ reason }, moves.filter((move) => move.reason === reason).length);
      if (reason !== "cheaper") this.#due.set({ reason }, due.filter((each) => each.reason === reason).length);
    }
  }
}
