// What a Lease tells someone who does not hold it.

import { keyOf } from "../api/ref.ts";
import { leases } from "../api/resources.ts";
import { formatTime, parseTime } from "../api/time.ts";
import { acquiredAnnotation } from "../api/well-known.ts";
import type { Lease } from "../api/wire.ts";
import { isDefined, sortedBy } from "../common/collections.ts";
import { quote } from "../common/text.ts";
import type { KubeClient } from "./client.ts";
import { isForbidden } from "./errors.ts";

/** Releasing a Lease empties its `holderIdentity`. */
export const lastHolderAnnotation = "ballast/last-holder";

export interface LeaseName {
  readonly namespace: string;
  readonly name: string;
}

export const renewedAt = ({ spec }: Lease): number => parseTime(spec?.renewTime) ?? 0;

export function expiresAt(lease: Lease): number {
  const { holderIdentity, leaseDurationSeconds = 0 } = lease.spec ?? {};
  return renewedAt(lease) + (holderIdentity ? leaseDurationSeconds * 1000 : 0);
}

/** The one that lasts longest of the Leases with this name, since a holder in any namespace does the work. */
export async function latestLease(kube: KubeClient, wanted: LeaseName): Promise<Lease | undefined> {
  const namesakes = await kube.list(leases, { fieldSelector: `metadata.name=${wanted.name}` }).catch(async (error) => {
    if (!isForbidden(error)) throw error;
    return [await kube.get(leases, wanted)].filter(isDefined);
  });
  return namesakes.toSorted((a, b) => expiresAt(b) - expiresAt(a))[0];
}

function lastHolderOf({ metadata: { annotations = {}, managedFields = [] }, spec }: Lease): string {
  const own = annotations[acquiredAnnotation] === spec?.acquireTime ? annotations[lastHolderAnnotation] : undefined;
  const named = spec?.holderIdentity || own;
  if (named) return quote(named);
  const manager = sortedBy(managedFields, ({ time }) => `${time}`).at(-1)?.manager;
  return manager ? `a client called ${quote(manager)}` : "whose name it does not keep";
}

/** As a sentence, for a Lease that nobody holds. */
export function describeVacancy(wanted: LeaseName, lease: Lease | undefined): string {
  if (!lease?.spec?.renewTime) return `No controller has ever taken Lease ${keyOf(wanted)}.`;
  const how = lease.spec.holderIdentity ? "stopped renewing it" : "released it";
  return `No controller holds Lease ${keyOf(lease.metadata)}: its last holder, ${lastHolderOf(lease)}, ${how} at ${formatTime(renewedAt(lease))}.`;
}
