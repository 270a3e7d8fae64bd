// The certificates that a stack owns in ACM: imported from a Secret, or requested for its hosts.

import type { ObjectRef } from "../../api/ref.ts";
import { digestOf } from "../../common/digest.ts";
import type { Tags } from "./stack-id.ts";

/** Marks a load balancer whose stack has imported certificates, so that ACM is searched for no other. */
export const importsTag = "ballast/imported-certificates";

/** Marks a certificate that Ballast requested, as opposed to one that it took over from upstream. */
export const requestedTag = "ballast/requested";

/**
 * A record has no tags, so an unusual TTL marks those that Ballast made. Route 53 deletes a record only for a caller
 * that names its TTL, so one that was there before, or that another tool has overwritten since, stays.
 */
export const recordTtls = { own: 67, upstream: 60 } as const;

/** A certificate with its key, in PEM, as ACM takes it. */
export interface KeyPair {
  readonly certificate: string;
  readonly chain: string | undefined;
  /** A function, so that no log, digest or JSON of the model can hold the key. */
  privateKey(): string;
}

/** What tells one imported certificate from its renewal. */
export interface CertificateContent {
  /** Of the certificate and its intermediates. */
  readonly fingerprint: string;
  readonly serial: string;
  /** As in `RSA 2048`. */
  readonly keyType: string;
  readonly names: readonly string[];
  /** Milliseconds since the Unix epoch. */
  readonly notBefore: number;
  readonly notAfter: number;
}

interface CertificateBase {
  /** A listener names it by this, in place of an ARN. */
  readonly resourceId: string;
  readonly owner: ObjectRef;
  /** While it is not in ACM, a listener keeps the certificates that serve these names. */
  readonly names: readonly string[];
}

export interface ImportedCertificate extends CertificateBase {
  readonly kind: "import";
  readonly content: CertificateContent;
  readonly keyPair: KeyPair;
  readonly tags: Tags;
  /** None of its owner's changes is applied before it is in ACM. */
  readonly isRequired?: boolean;
}

export interface RequestedCertificate extends CertificateBase {
  readonly kind: "request";
  /** Set for a private certificate. */
  readonly authorityArn?: string;
  readonly tags: Tags;
}

/** Its source is unusable for now, so what ACM has of it stays as it is. */
interface KeptCertificate extends CertificateBase {
  readonly kind: "keep";
  /** It becomes usable with no edit. */
  readonly isNotYetValid?: boolean;
}

export type DesiredCertificate = ImportedCertificate | RequestedCertificate | KeptCertificate;

/** The CNAME record that proves control of a domain. It is the same for all of an account's certificates. */
export interface ValidationRecord {
  readonly domain: string;
  readonly name: string;
  readonly value: string;
}

export interface LiveCertificate {
  readonly arn: string;
  /** As in its tag. */
  readonly resourceId: string;
  readonly names: readonly string[];
  /** ACM's. An imported one counts as `ISSUED` even when it has expired. */
  readonly status: string;
  /** Set for an imported one. */
  readonly content?: CertificateContent;
  readonly authorityArn?: string;
  readonly failureReason?: string;
  /** Upstream requested it. */
  readonly isInherited?: boolean;
  /** ACM waits for its records, to issue or to renew it. */
  readonly awaitsValidation?: boolean;
  /** Undefined until ACM has named them. */
  readonly records?: readonly ValidationRecord[];
  /** The names of the records that this process has written for it. */
  readonly writtenRecords?: readonly string[];
  /** Those that it has deleted, as `<name> <TTL>`. */
  readonly deletedRecords?: readonly string[];
}

const secretPrefix = "secret/";

export const secretReference = (namespace: string, name: string): string => `${secretPrefix}${namespace}/${name}`;

export function secretOfReference(reference: string): { namespace: string; name: string } | undefined {
  const [namespace, name] = reference.startsWith(secretPrefix) ? reference.split("/").slice(1) : [];
  return namespace && name ? { namespace, name } : undefined;
}

export const isReference = (certificate: string): boolean => /^(secret|amazon_issued|private)\//.test(certificate);

const longestTagValue = 256;

/** A Secret's name can be too long for a tag. */
export function tagValueOf(resourceId: string): string {
  return resourceId.length > longestTagValue ? `${resourceId.slice(0, 240)}-${digestOf(resourceId)}` : resourceId;
}

export function hasResourceId(live: LiveCertificate, resourceId: string): boolean {
  return live.resourceId === tagValueOf(resourceId);
}

/** Whether it was requested as `desired` would be, whatever has become of the request. */
export function fulfils(live: LiveCertificate, desired: RequestedCertificate): boolean {
  const names = new Set(live.names);
  return (
    hasResourceId(live, desired.resourceId) &&
    live.authorityArn === desired.authorityArn &&
    names.size === desired.names.length &&
    desired.names.every((name) => names.has(name))
  );
}
