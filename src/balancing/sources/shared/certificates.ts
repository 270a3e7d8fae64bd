// The certificates that a stack imports or requests. A listener names each by its reference, in place of an ARN.

import { keyOf, type ObjectRef, refOf } from "../../../api/ref.ts";
import { formatTime } from "../../../api/time.ts";
import { sortedBy, unique } from "../../../common/collections.ts";
import { sha256Hex } from "../../../common/digest.ts";
import {
  type CertificateContent,
  type DesiredCertificate,
  fulfils,
  hasResourceId,
  isReference,
  type RequestedCertificate,
  secretOfReference,
  secretReference,
} from "../../model/certificates.ts";
import type { DesiredBalancer } from "../../model/desired.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Tags } from "../../model/stack-id.ts";
import { attempt } from "../attempt.ts";
import type { TranslationContext } from "../context.ts";
import { readTlsSecret, type SecretFault, type TlsSecret } from "./tls-secret.ts";

interface SecretName {
  readonly namespace: string;
  readonly name: string;
}

/** Who needs a certificate, and for what. */
export interface CertificateUse {
  readonly owner: ObjectRef;
  /** Given to it when it is made. */
  readonly tags: Tags;
  readonly type: DesiredBalancer["type"];
  readonly hosts?: readonly string[];
  readonly isRequired?: boolean;
}

export interface SecretCertificate {
  readonly reference: string;
  /** It can be imported, or one that was imported before keeps serving. */
  readonly isUsable: boolean;
  /** Why the Secret is not imported as it is now. */
  readonly problem?: ProblemError;
  /** Its certificate names no domain, so no client can ask for it by SNI. */
  readonly isNameless?: boolean;
}

const keyTypes = ["RSA 1024", "RSA 2048", "RSA 3072", "EC prime256v1", "EC secp384r1", "EC secp521r1"];

function faultOf(
  { keyType, names, notBefore, notAfter }: CertificateContent,
  type: CertificateUse["type"],
  nowMs: number,
): (SecretFault & { readonly isNotYetValid?: boolean; readonly isNameless?: boolean }) | undefined {
  if (!keyTypes.includes(keyType) && !(keyType === "RSA 4096" && type === "application")) {
    return {
      fault: `has a key of type ${keyType}, which ${type === "network" ? "an NLB" : "an ALB"} cannot use`,
      remedy: "Issue it with RSA of 2048 or 3072 bits, or with ECDSA on P-256 or P-384.",
    };
  }
  if (names.length === 0) {
    const fault = "has a certificate without a domain name, which a load balancer cannot use";
    return { fault, remedy: "Issue it for a DNS name.", isNameless: true };
  }
  if (notAfter <= nowMs)
    return { fault: `has a certificate that expired at ${formatTime(notAfter)}`, remedy: "Renew it." };
  if (notBefore <= nowMs) return undefined;
  const fault = `has a certificate that is not valid before ${formatTime(notBefore)}`;
  return { fault, remedy: "Wait until then, or store one that is valid now.", isNotYetValid: true };
}

const absent: SecretFault = {
  fault: "does not exist",
  remedy: "Create it, or correct the name. If cert-manager is to create it, its Certificate says why it has not.",
};

function read(
  { namespace, name }: SecretName,
  { type }: CertificateUse,
  { facts }: TranslationContext,
): TlsSecret | NonNullable<ReturnType<typeof faultOf>> {
  const data = facts.secret(namespace, name);
  const secret = data ? readTlsSecret(data) : absent;
  return "fault" in secret ? secret : (faultOf(secret.content, type, facts.now()) ?? secret);
}

/** Judges a TLS Secret, and notes its certificate for `certificatesOf`. It reports nothing, and throws no ProblemError. */
export function certificateOfSecret(
  secret: SecretName,
  use: CertificateUse,
  context: TranslationContext,
): SecretCertificate {
  const { collector, live } = context;
  const reference = secretReference(secret.namespace, secret.name);
  const common = { resourceId: reference, owner: refOf(use.owner) };
  const earlier = collector.certificates.get(reference);
  const found = attempt(() => read(secret, use, context));
  if ("keyPair" in found) {
    const certificate = { ...common, ...found, names: found.content.names, tags: use.tags };
    if (!earlier || use.isRequired)
      collector.certificates.set(reference, { kind: "import", ...certificate, isRequired: use.isRequired });
    return { reference, isUsable: true };
  }
  // A use that names no host serves any.
  const isForAnyHost = !use.hosts?.length || earlier?.names.length === 0;
  const names = isForAnyHost ? [] : unique([...(earlier?.names ?? []), ...(use.hosts ?? [])]);
  const isNotYetValid = "isNotYetValid" in found || undefined;
  collector.certificates.set(reference, { kind: "keep", ...common, names, isNotYetValid });
  const isImported = live.certificates?.some((one) => hasResourceId(one, reference)) ?? false;
  const isUsable = isImported || live.certificatesUnread !== undefined;
  if (found instanceof ProblemError) return { reference, isUsable, problem: found };
  const outcome = isImported ? " The certificate that was imported before keeps serving." : "";
  const evidence = `Secret ${keyOf(secret)} ${found.fault}.${outcome}`;
  const problem = new ProblemError("CertificateNotImported", evidence, found.remedy);
  return { reference, isUsable, problem, isNameless: found.isNameless };
}

interface CertificateRequest {
  readonly owner: ObjectRef;
  readonly tags: Tags;
  readonly hosts: readonly string[];
  readonly authorityArn: string | undefined;
}

/** Notes one certificate for these hosts, under upstream's resource ID. */
export function requestedCertificate(
  { owner, tags, hosts, authorityArn: named }: CertificateRequest,
  { collector, live, settings }: TranslationContext,
): { readonly reference: string; readonly isIssued: boolean } {
  const names = unique(hosts).sort();
  const authorityArn = named || settings.flag("default-pca-arn") || undefined;
  const subject = names[0]?.replaceAll("*", "wildcard");
  const resourceId = `${authorityArn ? "private" : "amazon_issued"}/${subject}-${sha256Hex(keyOf(owner)).slice(0, 8)}`;
  const desired: RequestedCertificate = { kind: "request", resourceId, owner: refOf(owner), names, authorityArn, tags };
  collector.certificates.set(resourceId, desired);
  const isIssued = live.certificates?.some((one) => one.status === "ISSUED" && fulfils(one, desired)) ?? false;
  return { reference: resourceId, isIssued };
}

/**
 * For `DesiredStack.certificates`: those that the listeners name. A listener that is kept as it was last applied still
 * has its Secrets renewed.
 */
export function certificatesOf(
  balancers: readonly DesiredBalancer[],
  owner: ObjectRef,
  context: TranslationContext,
): DesiredCertificate[] | undefined {
  const { certificates: noted, awaitedCertificates: awaited } = context.collector;
  const named = balancers.flatMap(({ listeners }) => listeners.flatMap(({ certificates }) => certificates));
  const certificates = unique([...named.filter(isReference), ...awaited]).map((resourceId): DesiredCertificate => {
    const secret = noted.has(resourceId) ? undefined : secretOfReference(resourceId);
    if (secret) certificateOfSecret(secret, { owner, tags: {}, type: balancers[0]?.type ?? "application" }, context);
    return noted.get(resourceId) ?? { kind: "keep", resourceId, owner: refOf(owner), names: [] };
  });
  return certificates.length > 0 ? sortedBy(certificates, ({ resourceId }) => resourceId) : undefined;
}
