import { describeRef } from "../../../api/ref.ts";
import type { LiveTargetGroup } from "../../model/live.ts";
import type { ServiceObject, ServicePortSpec } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { BackendTargets, TargetType } from "./target-group.ts";

/** What is wrong when a Service's TCP and UDP entries of one number are known to lead to different ports. */
export function splitPort(
  service: ServiceObject,
  port: number,
  targetType: TargetType,
  onPods: (entry: ServicePortSpec) => number | string | undefined,
): ProblemError | undefined {
  const [tcp, udp] = ["TCP", "UDP"].map((protocol) => {
    const entry = service.spec.ports.find((one) => one.port === port && one.protocol === protocol);
    return entry && (targetType === "ip" ? onPods(entry) : entry.nodePort);
  });
  if (typeof tcp !== "number" || typeof udp !== "number" || tcp === udp) return undefined;
  const [kind, field] = targetType === "ip" ? ["target", "targetPort"] : ["node", "nodePort"];
  return new ProblemError(
    "InvalidPort",
    `Port ${port} of ${describeRef(service)} has the ${kind} port ${tcp} for TCP and ${udp} for UDP, and a TCP_UDP target group sends both to one.`,
    `Give both entries the same ${field}, or different port numbers.`,
  );
}

/** A group that is live stays, since one of its two protocols works. Its binding reports the other. */
export function refuseSplitPort(targets: BackendTargets, live: readonly LiveTargetGroup[]): void {
  const { service, servicePort, targetType, groupPort } = targets;
  const problem = splitPort(service, servicePort.port, targetType, ({ targetPort }) => targetPort);
  const isLive = live.some(
    (one) => one.protocol === "TCP_UDP" && one.targetType === targetType && one.port === groupPort,
  );
  if (problem && !isLive) throw problem;
}
