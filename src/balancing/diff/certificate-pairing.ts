// Which live certificate stands for each desired one, and so which ARNs a listener gets.

import { sortedBy, unique } from "../../common/collections.ts";
import {
  type DesiredCertificate,
  fulfils,
  hasResourceId,
  isReference,
  type LiveCertificate,
} from "../model/certificates.ts";
import type { DesiredListener } from "../model/desired.ts";
import { coversHost } from "../model/facts.ts";
import { isRefused } from "../model/listener-refusals.ts";
import { attachedCertificates, certificatesOn, type LiveListener } from "../model/live.ts";
import type { DiffInput } from "./input.ts";

export interface CertificatePair {
  readonly desired: DesiredCertificate;
  readonly live: LiveCertificate | undefined;
}

/** Best first. A request in any other state has ended for good, and is made again. */
const usefulStatuses = ["ISSUED", "PENDING_VALIDATION", "FAILED"];

function choose(desired: DesiredCertificate, namesakes: readonly LiveCertificate[]): LiveCertificate | undefined {
  switch (desired.kind) {
    case "import":
      return namesakes.find(({ content }) => content?.fingerprint === desired.content.fingerprint) ?? namesakes[0];
    case "request":
      return usefulStatuses.flatMap((status) =>
        namesakes.filter((one) => one.status === status && fulfils(one, desired)),
      )[0];
    case "keep":
      return namesakes.find(({ status }) => status === "ISSUED") ?? namesakes[0];
  }
}

export function pairCertificates({ desired, live }: Pick<DiffInput, "desired" | "live">): CertificatePair[] {
  if (!desired.certificates) return [];
  const attached = attachedCertificates(live);
  // A write whose reply was lost may have left two.
  const ordered = sortedBy(live.certificates ?? [], ({ arn }) => `${attached.has(arn) ? 0 : 1} ${arn}`);
  return desired.certificates.map((one) => ({
    desired: one,
    live: choose(
      one,
      ordered.filter((each) => hasResourceId(each, one.resourceId)),
    ),
  }));
}

/** A host's wildcard, unlike a certificate's, stands for any number of labels. */
const mayServe = (names: readonly string[], host: string): boolean =>
  coversHost(names, host) || (host.startsWith("*.") && names.some((name) => name.endsWith(host.slice(1))));

/** Whether it is the stack's import of a Secret that none of these listeners names. */
export function isWithdrawn({ live }: DiffInput, arn: string, listeners: readonly DesiredListener[]): boolean {
  const own = live.certificates?.find((one) => one.arn === arn);
  if (!own?.content) return false;
  return !listeners.some(({ certificates }) => certificates.some((one) => one === arn || hasResourceId(own, one)));
}

/**
 * The listener with ARNs in place of references. While a certificate is not ready, or is refused, those that may serve
 * its names stay. Undefined for a TLS listener that would have none.
 */
export function withCertificateArns(
  diffInput: DiffInput,
  desired: DesiredListener,
  live: LiveListener | undefined,
): DesiredListener | undefined {
  const isLeftOut = (arn: string): boolean => isRefused(diffInput.listenerRefusals, desired.port, "certificate", arn);
  if (!desired.certificates.some((one) => isReference(one) || isLeftOut(one))) return desired;
  const pairs = new Map(pairCertificates(diffInput).map((pair) => [pair.desired.resourceId, pair]));
  const attached = live ? certificatesOn(live) : [];
  const standIns = (hosts: readonly string[]): string[] =>
    attached.filter((arn) => {
      // While the stack's own are unread, none is paired, and any of these may be one of them.
      if (hosts.length === 0 || diffInput.live.certificatesUnread) return true;
      const own = diffInput.live.certificates?.find((one) => one.arn === arn);
      const names = own?.names ?? diffInput.statusReads.certificates.namesOf(arn);
      return !names || hosts.some((host) => mayServe(names, host));
    });
  const certificates = desired.certificates.flatMap((certificate) => {
    if (!isReference(certificate))
      return isLeftOut(certificate)
        ? standIns(diffInput.statusReads.certificates.namesOf(certificate) ?? []).filter(
            (arn) => !isWithdrawn(diffInput, arn, [desired]),
          )
        : certificate;
    const pair = pairs.get(certificate);
    return pair?.live?.status === "ISSUED" && !isLeftOut(pair.live.arn)
      ? pair.live.arn
      : standIns(pair?.desired.names ?? []);
  });
  const arns = certificates.length > 0 ? unique(certificates) : attached.slice(0, 1);
  return arns.length > 0 ? { ...desired, certificates: arns } : undefined;
}

export function nameCertificate({ resourceId, names }: Pick<LiveCertificate, "resourceId" | "names">): string {
  return resourceId.startsWith("secret/")
    ? `certificate of Secret ${resourceId.slice("secret/".length)}`
    : `certificate for ${names[0] ?? resourceId}`;
}
