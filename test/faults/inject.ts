// Brings about the fault of one point.
import type { Effect } from "../../sandbox/aws/index.ts";
import { controllerAccessKeyId } from "../../sandbox/index.ts";
import { configMaps } from "../../src/api/resources.ts";
import type { Relayed } from "../support/relay.ts";
import type { Injection, InjectionContext } from "./injection.ts";
import { injectLeaderFault } from "./leader-faults.ts";
import { type Fault, isKubernetes } from "./points.ts";
import type { Rig } from "./rig.ts";
import { injectWatchFault } from "./watch-faults.ts";

const refusals = (speed: number): Partial<Record<Fault, { effect: Effect; times?: number }>> => ({
  "lost-reply": { effect: "lost-reply", times: 1 },
  throttle: { effect: "throttle", times: 2 },
  deny: { effect: "deny", times: 1 },
  "internal-error": { effect: "internal-error", times: 2 },
  "empty-page": { effect: "empty-page", times: 1 },
  lag: { effect: { lagMs: 1500 * speed } },
});

export const kubeOperation = ({ method, resource }: Relayed) => `${method.toLowerCase()}:${resource}`;

function atAwsCall({ rig, point }: InjectionContext, plan: { effect: Effect; times?: number }): Injection {
  const { operation, nth } = point;
  const fault = rig.world.aws.faults.inject({ operation, accessKeyId: controllerAccessKeyId, skip: nth - 1, ...plan });
  return {
    async finish() {
      fault.remove();
      return fault.hits > 0;
    },
  };
}

function atKubeWrite(
  { rig, point }: InjectionContext,
  fate: "lost-reply" | "internal-error" | (() => Promise<unknown>),
) {
  let seen = 0;
  rig.relay.interceptor = {
    onRequest: (request) => (kubeOperation(request) === point.operation && ++seen === point.nth ? fate : undefined),
  };
  return {
    async finish() {
      rig.relay.interceptor = {};
      return seen >= point.nth;
    },
  };
}

/** Runs `action` once the point's write has taken effect, and keeps the reply back meanwhile. */
function afterWrite(context: InjectionContext, action: () => Promise<unknown>): Injection {
  let acting: Promise<unknown> | undefined;
  let isOver = false;
  const after = async () => {
    if (isOver) return;
    acting = context.acted.then(action);
    await acting.catch(() => {});
  };
  const trigger = isKubernetes(context.point.operation)
    ? atKubeWrite(context, after)
    : atAwsCall(context, { effect: { after }, times: 1 });
  return {
    async finish() {
      isOver = true;
      await trigger.finish();
      await acting;
      return acting !== undefined;
    },
  };
}

async function deleteState({ world: { kube } }: Rig): Promise<void> {
  const records = await kube.list(configMaps, { labelSelector: "ballast/state" });
  await Promise.all(records.map(({ metadata }) => kube.delete(configMaps, metadata)));
}

export async function inject(context: InjectionContext): Promise<Injection> {
  const { rig, stage, point } = context;
  const { operation, fault } = point;
  if (operation.startsWith("watch:")) return injectWatchFault(context);
  if (fault === "handover" || fault === "frozen-leader") {
    return injectLeaderFault(rig, fault, (action) => afterWrite(context, action));
  }
  if (isKubernetes(operation) && (fault === "lost-reply" || fault === "internal-error")) {
    return atKubeWrite(context, fault);
  }
  const actions: Partial<Record<Fault, () => Promise<unknown>>> = {
    crash: () => rig.crash(),
    "lost-state": () => rig.crash(() => deleteState(rig)),
    "deleted-state": () => deleteState(rig),
    "api-restart": () => rig.world.cluster.restartApiServer(),
    recreated: stage.recreate,
  };
  const [action, refusal] = [actions[fault], refusals(rig.world.timeScale.speed)[fault]];
  if (action) return afterWrite(context, action);
  if (refusal) return atAwsCall(context, refusal);
  throw new Error(`${operation} in stage ${stage.name} has no fault named ${fault}.`);
}
