import { X509Certificate } from "node:crypto";
import { parseCertificateTime } from "../../api/time.ts";
import { digestOf } from "../../common/digest.ts";
import type { CertificateContent } from "./certificates.ts";

/** The certificates of a PEM text, whatever else it holds. @throws Error for one that is damaged */
export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}

export const isSelfIssued = ({ issuer, subject }: X509Certificate): boolean => issuer === subject;

function keyTypeOf({ publicKey }: X509Certificate): string {
  const { modulusLength, namedCurve } = publicKey.asymmetricKeyDetails ?? {};
  return `${publicKey.asymmetricKeyType?.toUpperCase()} ${modulusLength ?? namedCurve ?? ""}`.trimEnd();
}

/** As ACM reads them: the common name counts only where there is no alternative name. */
function namesOf({ subjectAltName = "", subject = "" }: X509Certificate): string[] {
  const alternatives = subjectAltName.split(", ").flatMap((entry) => /^DNS:(.+)/.exec(entry)?.[1] ?? []);
  const names = alternatives.length > 0 ? alternatives : (/^CN=(\S+\.\S+)$/m.exec(subject)?.slice(1) ?? []);
  return names.map((name) => name.toLowerCase());
}

export function contentOf(leaf: X509Certificate, chain: readonly X509Certificate[]): CertificateContent {
  // Clients bring their own roots, so a root is no reason to import again.
  const intermediates = chain.filter((one) => !isSelfIssued(one)).map(({ fingerprint256 }) => fingerprint256);
  return {
    fingerprint: digestOf([leaf.fingerprint256, ...intermediates.sort()]),
    serial: leaf.serialNumber.toLowerCase(),
    keyType: keyTypeOf(leaf),
    names: namesOf(leaf),
    notBefore: parseCertificateTime(leaf.validFrom),
    notAfter: parseCertificateTime(leaf.validTo),
  };
}
