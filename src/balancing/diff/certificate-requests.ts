// Requests certificates, and keeps the records in Route 53 that validate them. Nothing waits for ACM to issue one.

import type { ObjectRef } from "../../api/ref.ts";
import type { Remedy } from "../../changes/problem.ts";
import { command } from "../../common/command.ts";
import { listInWords, quote } from "../../common/text.ts";
import {
  type LiveCertificate,
  type RequestedCertificate,
  recordTtls,
  requestedTag,
  tagValueOf,
  type ValidationRecord,
} from "../model/certificates.ts";
import { ProblemError } from "../model/problem-error.ts";
import { nameCertificate, pairCertificates } from "./certificate-pairing.ts";
import { differencesOf, sortedList } from "./describe.ts";
import { addCertificate, editCertificate } from "./edits.ts";
import { type DiffInput, tagsFor } from "./input.ts";
import { type Step, type StepOrWait, step, type Wait, waitForAws } from "./step.ts";

const nameRecord = ({ name }: ValidationRecord): string => `validation record ${name}`;

/** A problem at once, which a change in AWS may end with no edit. */
function obstacle(resource: string, owner: ObjectRef | undefined, evidence: string, remedy: Remedy): Wait {
  const until = { inMs: 60_000 };
  return { kind: "wait", code: "CertificateNotIssued", resource, owner, evidence, remedy, patienceMs: 0, until };
}

/** A read that fails holds up this certificate alone. */
export function unlessUnreadable(
  resource: string,
  owner: ObjectRef | undefined,
  decide: () => StepOrWait[],
): StepOrWait[] {
  try {
    return decide();
  } catch (error) {
    if (!(error instanceof ProblemError)) throw error;
    return [{ ...obstacle(resource, owner, error.evidence, error.remedy), code: error.code }];
  }
}

function lacksZone(desired: RequestedCertificate, domains: readonly string[]): Wait {
  return obstacle(
    nameCertificate(desired),
    desired.owner,
    `Route 53 has no public hosted zone for ${listInWords(domains.map(quote), "or", 3)} in this account, so ACM cannot validate a certificate.`,
    "Create the zone, or use a certificate from elsewhere: name its ARN, or import it from a Secret.",
  );
}

function request(diffInput: DiffInput, desired: RequestedCertificate): StepOrWait {
  const { names, authorityArn, owner } = desired;
  const zoneless = authorityArn ? [] : names.filter((name) => !diffInput.statusReads.certificates.zoneOf(name));
  if (zoneless.length > 0) return lacksZone(desired, zoneless);
  const resourceId = tagValueOf(desired.resourceId);
  const tags = tagsFor(diffInput, resourceId, { ...desired.tags, [requestedTag]: "true" });
  const made = { resourceId, names, authorityArn, status: "PENDING_VALIDATION" };
  return step({
    action: "create",
    resource: nameCertificate(desired),
    differences: differencesOf({}, { names: sortedList(names), CA: authorityArn }),
    owner,
    role: "side",
    write: { operation: "RequestCertificate", input: { names, authorityArn, tags } },
    after: (live, { id }) => addCertificate(live, { arn: id, ...made }),
  });
}

export function requestCertificates(diffInput: DiffInput): StepOrWait[] {
  if (!diffInput.live.certificates) return [];
  return pairCertificates(diffInput).flatMap(({ desired, live }) =>
    desired.kind === "request" && !live
      ? unlessUnreadable(nameCertificate(desired), desired.owner, () => [request(diffInput, desired)])
      : [],
  );
}

function createRecords(
  diffInput: DiffInput,
  desired: RequestedCertificate,
  certificate: LiveCertificate,
): StepOrWait[] {
  const { arn, records = [], writtenRecords = [] } = certificate;
  const reads = diffInput.statusReads.certificates;
  return records
    .filter(({ name }) => !writtenRecords.includes(name))
    .flatMap((record): StepOrWait[] => {
      const zoneId = reads.zoneOf(record.domain);
      if (!zoneId) return [lacksZone(desired, [record.domain])];
      if (reads.ttlsOf(zoneId, record)?.length) return [];
      return [
        step({
          action: "create",
          resource: nameRecord(record),
          differences: differencesOf({}, { zone: zoneId, value: record.value }),
          owner: desired.owner,
          role: "side",
          write: {
            operation: "ChangeResourceRecordSets",
            input: { action: "CREATE", zoneId, record, ttl: recordTtls.own },
          },
          after: (live) =>
            editCertificate(live, arn, (before) => ({
              writtenRecords: [...(before.writtenRecords ?? []), record.name],
            })),
        }),
      ];
    });
}

/** ACM documents up to 30 minutes. It usually takes a few. */
const longestValidationMs = 1_800_000;

function notIssued(desired: RequestedCertificate, { arn, status, failureReason, records }: LiveCertificate): Wait {
  const [resource, { owner }] = [nameCertificate(desired), desired];
  if (status === "FAILED") {
    return obstacle(resource, owner, `ACM has refused the ${resource}: ${failureReason ?? "it gives no reason"}.`, [
      `${failureReason === "CAA_ERROR" ? "Allow amazon.com in the domain's CAA records" : "Remove that cause"}. Then delete the certificate, so that Ballast requests another: `,
      command("aws", "acm", "delete-certificate", "--certificate-arn", arn),
    ]);
  }
  const [record] = records ?? [];
  const remedy = record
    ? [
        `That usually takes a few minutes. If it lasts, delegate the domain to the name servers of its hosted zone, or copy the record to the DNS that serves it. This must print ${record.value}: `,
        command("dig", "+short", "CNAME", record.name),
      ]
    : [
        "That usually takes a few minutes. If it lasts, ACM says why: ",
        command("aws", "acm", "describe-certificate", "--certificate-arn", arn),
      ];
  const evidence = `ACM has not issued the ${resource} yet.`;
  return waitForAws({ code: "CertificateNotIssued", resource, owner, evidence, remedy }, longestValidationMs);
}

export function validateCertificates(diffInput: DiffInput): StepOrWait[] {
  return pairCertificates(diffInput).flatMap(({ desired, live }) => {
    if (desired.kind !== "request" || !live) return [];
    const writes = live.awaitsValidation
      ? unlessUnreadable(nameCertificate(desired), desired.owner, () => createRecords(diffInput, desired, live))
      : [];
    return live.status === "ISSUED" ? writes : [...writes, notIssued(desired, live)];
  });
}

/**
 * The records go first, since only the certificate names them. One that another certificate needs stays, and so does
 * one that neither Ballast made, nor upstream for this certificate.
 * @param leaving the stack's certificates that are being deleted
 */
export function deleteRecords(
  diffInput: DiffInput,
  certificate: LiveCertificate,
  leaving: readonly LiveCertificate[],
  deletion: Step,
): Step {
  const { arn, records = [], deletedRecords = [] } = certificate;
  const reads = diffInput.statusReads.certificates;
  const bare = (name: string): string => name.replace(/^\*\./, "");
  // ACM's listing may not show yet what the stack has just requested.
  const staying = (diffInput.live.certificates ?? []).filter((one) => !leaving.includes(one) && !one.content);
  const isNeeded = ({ domain }: ValidationRecord): boolean =>
    staying.some(({ names, authorityArn }) => !authorityArn && names.map(bare).includes(bare(domain))) ||
    reads.validatedBy(bare(domain)).some((other) => !leaving.some((one) => one.arn === other));
  const deletable = certificate.isInherited ? [recordTtls.own, recordTtls.upstream] : [recordTtls.own];
  let first = deletion;
  for (const record of records.filter((one) => !isNeeded(one))) {
    const zoneId = reads.zoneOf(record.domain);
    if (!zoneId) continue;
    for (const ttl of deletable) {
      const key = `${record.name} ${ttl}`;
      if (deletedRecords.includes(key) || reads.ttlsOf(zoneId, record)?.includes(ttl) === false) continue;
      first = step({
        action: "delete",
        resource: nameRecord(record),
        role: "side",
        write: { operation: "ChangeResourceRecordSets", input: { action: "DELETE", zoneId, record, ttl } },
        next: [first],
        after: (live) =>
          editCertificate(live, arn, (before) => ({ deletedRecords: [...(before.deletedRecords ?? []), key] })),
      });
    }
  }
  return first;
}
