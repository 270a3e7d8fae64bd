import { leases } from "../../src/api/resources.ts";
import { formatMicroTime } from "../../src/api/time.ts";
import type { Sandbox } from "../index.ts";
import { addStandIn } from "../stand-in.ts";

const leaseNames = {
  "aws-load-balancer-controller": "aws-load-balancer-controller-leader",
  "cluster-autoscaler": "cluster-autoscaler",
} as const;

/** A stand-in that leads. Nothing renews its Lease, so that lasts for a day. */
export async function addUpstream(
  sandbox: Sandbox,
  program: keyof typeof leaseNames,
  flags: readonly string[] = [],
): Promise<void> {
  await addStandIn(sandbox, program, flags);
  const now = formatMicroTime(Date.now());
  await sandbox.kube.apply({
    apiVersion: leases.apiVersion,
    kind: leases.kind,
    metadata: { namespace: "kube-system", name: leaseNames[program] },
    spec: { holderIdentity: program, leaseDurationSeconds: 86_400, acquireTime: now, renewTime: now },
  });
}
