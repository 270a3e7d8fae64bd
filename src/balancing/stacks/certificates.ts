// When a stack's certificates are read. An installation that has none never asks ACM for them.

import type { AwsClients } from "../../aws/clients.ts";
import { isAwsError } from "../../aws/errors.ts";
import { WriteLagging } from "../cloud/write-lag.ts";
import { importsTag } from "../model/certificates.ts";
import type { LiveStack } from "../model/live.ts";
import { finalizerOf, type StackId, stackKey } from "../model/stack-id.ts";
import type { StackReader } from "./reader.ts";

function hasCertificates({ records, certificates }: StackReader, stack: StackId, live: LiveStack): boolean {
  return (
    live.balancers.some(({ tags }) => tags[importsTag]) ||
    records.get(stackKey(stack))?.hasCertificates === true ||
    certificates.stacks().includes(stackKey(stack))
  );
}

/** Only ACM can tell of what upstream requested, or once the load balancer has gone with its tag and the record is lost. */
function mayHaveCertificates({ deps, records }: StackReader, stack: StackId, live: LiveStack): boolean {
  if (deps.settings.gate("EnableCertificateManagement")) return true;
  const isHeld = deps.objects.candidates(stack).some(({ finalizers }) => finalizers.includes(finalizerOf(stack)));
  return isHeld && live.balancers.length === 0 && !records.get(stackKey(stack));
}

/**
 * The stack with its certificates, where it has any. If they cannot be read, the rest of it continues.
 * @param isDesired the stack is about to get one
 */
export async function withCertificates(
  reader: StackReader,
  stack: StackId,
  aws: AwsClients,
  isDesired = false,
): Promise<LiveStack> {
  const live = await reader.live(stack, aws);
  if (live.certificates && isDesired) return live;
  const isCertain = isDesired || live.certificates !== undefined || hasCertificates(reader, stack, live);
  if (!isCertain && !mayHaveCertificates(reader, stack, live)) return live;
  try {
    const certificates = await (live.certificates
      ? reader.certificates.poll(aws, live.certificates)
      : reader.certificates.read(aws, stack));
    reader.setLive(stack, { ...live, certificates });
    return { ...live, certificates };
  } catch (error) {
    if (!isAwsError(error) && !(error instanceof WriteLagging)) throw error;
    // With no right to ACM, or no route to it, nothing was made there.
    if (!isCertain && isAwsError(error) && (error.kind === "denied" || error.status === undefined)) return live;
    return { ...live, certificatesUnread: error };
  }
}
