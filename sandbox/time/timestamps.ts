// The control plane runs in real time. A controller on a scaled clock must read its timestamps on that clock.
import { type Fields, isFields } from "../aws/wire/shape.ts";
import { simulatedTime, type TimeScale } from "./scaled-clock.ts";

const triggerTime = "endpoints.kubernetes.io/last-change-trigger-time";

/** `aheadMs` is the part of the moment that is a simulated duration already. */
function convert(holder: unknown, name: string, scale: TimeScale, aheadMs = 0): void {
  if (!isFields(holder) || typeof holder[name] !== "string") return;
  const realTime = Date.parse(holder[name]) - aheadMs;
  if (realTime > scale.origin) holder[name] = new Date(simulatedTime(scale, realTime) + aheadMs).toISOString();
}

function convertObject({ metadata, status }: Fields, isFromKubelet: boolean, scale: TimeScale): void {
  if (!isFields(metadata)) return;
  convert(metadata, "creationTimestamp", scale);
  convert(metadata, "deletionTimestamp", scale, Number(metadata.deletionGracePeriodSeconds ?? 0) * 1000);
  convert(metadata.annotations, triggerTime, scale);
  if (!isFromKubelet || !isFields(status)) return;
  const listed = (name: string): Fields[] => [status[name]].flat().filter(isFields);
  for (const condition of listed("conditions"))
    if (condition.type === "Ready" || condition.type === "ContainersReady")
      convert(condition, "lastTransitionTime", scale);
  for (const { state } of listed("containerStatuses")) if (isFields(state)) convert(state.running, "startedAt", scale);
}

/** Changes an object, list or watch event from `path` in place. What the controller wrote itself is left as it is. */
export function toSimulatedTime<T>(answer: T, path: string, scale: TimeScale): T {
  if (!isFields(answer)) return answer;
  const isFromKubelet = /^\/api\/v1\/(namespaces\/[^/]+\/)?(pods|nodes)\b/.test(path);
  const objects: unknown[] = Array.isArray(answer.items) ? answer.items : [answer.object ?? answer];
  for (const object of objects) if (isFields(object)) convertObject(object, isFromKubelet, scale);
  return answer;
}
