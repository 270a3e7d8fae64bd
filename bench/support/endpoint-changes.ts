import { setTimeout as pause } from "node:timers/promises";
import type { Call } from "../../sandbox/aws/index.ts";
import { waitFor } from "../../sandbox/host/wait.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { endpointSlices } from "../../src/api/resources.ts";
import { changedNow, type SparePod } from "./crowded-cluster.ts";

/** Within the rate limit on registrations. */
const changeEveryMs = 500;

export function registers({ operation, input }: Call, spares: readonly SparePod[]): boolean {
  return (
    operation === "RegisterTargets" &&
    spares.some(({ endpoint }) => JSON.stringify(input).includes(`"${endpoint.addresses[0]}"`))
  );
}

export async function addEndpoint({ kube }: Sandbox, { service, endpoint }: SparePod): Promise<void> {
  const addition = [
    { op: "add", path: "/endpoints/-", value: endpoint },
    { op: "add", path: "/metadata/annotations", value: changedNow() },
  ];
  await kube.patch(endpointSlices, service, addition, { type: "json" });
}

/** Adds endpoints at a steady pace, served or not. Times each from the request to Kubernetes until AWS has it. */
export async function endpointDelays(
  sandbox: Sandbox,
  spares: readonly SparePod[],
  signal: AbortSignal,
): Promise<number[]> {
  const sentAt = new Map<SparePod, number>();
  const delays: number[] = [];
  const unsubscribe = sandbox.aws.onCall((call) => {
    for (const [spare, time] of sentAt) {
      if (registers(call, [spare]) && sentAt.delete(spare)) delays.push(call.time - time);
    }
  });
  try {
    for (const spare of spares) {
      sentAt.set(spare, Date.now());
      await addEndpoint(sandbox, spare);
      await pause(changeEveryMs, undefined, { signal });
    }
    await waitFor("the endpoints' registration", () => sentAt.size === 0, { signal });
    return delays;
  } finally {
    unsubscribe();
  }
}
