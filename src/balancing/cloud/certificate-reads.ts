import type { AwsClients } from "../../aws/clients.ts";
import { explainFailure, isAwsError } from "../../aws/errors.ts";
import { isDefined } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import type { CertificateReads } from "../diff/input.ts";
import { factUnreadable } from "../model/facts.ts";
import { describeCertificate, isManagedBy, listCertificates, readCertificateTags } from "./certificate-inventory.ts";
import { SuspendingCache } from "./suspending-cache.ts";

const any = { values: 0, failures: 0 };

function cached<T>(read: (key: string) => Promise<T>): (key: string) => T {
  const cache = new SuspendingCache((key) =>
    read(key).catch((error: unknown) => {
      if (!isAwsError(error)) throw error;
      const { evidence, remedy } = explainFailure(error);
      throw factUnreadable(evidence, remedy);
    }),
  );
  return (key) => cache.get(key, any);
}

/** Two stacks that are deleted together must not each leave a record for the other, so an unused one does not count. */
async function readValidatedBy(aws: AwsClients, domain: string): Promise<string[]> {
  const alike = (await listCertificates(aws)).filter(
    ({ Type, Status = "", SubjectAlternativeNameSummaries: names = [] }) =>
      Type === "AMAZON_ISSUED" &&
      ["ISSUED", "PENDING_VALIDATION"].includes(Status) &&
      names.some((name) => name === domain || name === `*.${domain}`),
  );
  const needing = await mapLimited(alike, async ({ CertificateArn: arn = "", Status, InUse }) => {
    const tags = Status === "ISSUED" && !InUse ? await readCertificateTags(aws, arn) : {};
    return tags && !isManagedBy(tags) ? arn : undefined;
  });
  return needing.filter(isDefined);
}

/** A certificate that is kept in IAM has none to read. A failure must not hold up the listener. */
async function readNames(aws: AwsClients, arn: string): Promise<string[] | undefined> {
  if (!arn.includes(":acm:")) return undefined;
  try {
    const names = (await describeCertificate(aws, arn))?.SubjectAlternativeNames;
    return names?.length ? names.map((name) => name.toLowerCase()) : undefined;
  } catch (error) {
    if (!isAwsError(error)) throw error;
    return undefined;
  }
}

/** For one reconcile: each thing is read once at most. */
export function certificateReadsOf(aws: AwsClients): CertificateReads {
  const zones = cached(async () => (await import("./route53.ts")).readPublicZones(aws));
  const ttls = cached(async (key) => {
    const [zoneId = "", name = ""] = key.split(" ");
    return (await import("./route53.ts")).readRecordTtls(aws, zoneId, name);
  });
  return {
    users: cached(async (arn) => (await describeCertificate(aws, arn))?.InUseBy ?? []),
    namesOf: cached((arn) => readNames(aws, arn)),
    zoneOf: (domain) => zones("").find(({ name }) => domain === name || domain.endsWith(`.${name}`))?.id,
    ttlsOf: (zoneId, { name }) => ttls(`${zoneId} ${name}`),
    validatedBy: cached((domain) => readValidatedBy(aws, domain)),
  };
}
