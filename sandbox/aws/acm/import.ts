// What ACM checks of an imported certificate, and of its renewal.
import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import type { ImportCertificateRequest, KeyAlgorithm } from "@aws-sdk/client-acm";
import { refuse } from "../wire/errors.ts";
import type { Certificate } from "./acm.ts";

type Imported = Required<Pick<Certificate, "domains" | "keyAlgorithm" | "notBefore" | "notAfter" | "imported">>;

const invalid = (message: string): never => refuse("ValidationException", message);
const textOf = (blob: Uint8Array | undefined): string => Buffer.from(blob ?? []).toString();

const algorithms: Readonly<Record<string, KeyAlgorithm>> = {
  "rsa 1024": "RSA_1024",
  "rsa 2048": "RSA_2048",
  "rsa 3072": "RSA_3072",
  "rsa 4096": "RSA_4096",
  "ec prime256v1": "EC_prime256v1",
  "ec secp384r1": "EC_secp384r1",
  "ec secp521r1": "EC_secp521r1",
};

function certificatesOf(pem: string): X509Certificate[] {
  try {
    return pem.split(/(?=-----BEGIN )/).map((block) => new X509Certificate(block));
  } catch {
    return invalid("The certificate is not PEM-encoded or is not valid.");
  }
}

function keyOf(pem: string): KeyObject {
  if (pem.length > 5120) invalid("The private key is larger than 5120 bytes.");
  try {
    return createPrivateKey(pem);
  } catch {
    return invalid("The private key is not supported.");
  }
}

function checkChain(leaf: X509Certificate, chain: readonly X509Certificate[]): void {
  const isOrdered = chain.every((issuer, index) => (chain[index - 1] ?? leaf).verify(issuer.publicKey));
  if (!isOrdered) invalid("Could not validate the certificate with the certificate chain.");
  if (chain[0] && chain[0].publicKey.asymmetricKeyType !== leaf.publicKey.asymmetricKeyType)
    invalid("The algorithm of the certificate does not match the algorithm of the signing CA.");
}

export function checkImport(input: ImportCertificateRequest, now: number): Imported {
  const [certificate, chain, key] = [
    textOf(input.Certificate),
    textOf(input.CertificateChain),
    textOf(input.PrivateKey),
  ];
  const [leaf, ...more] = certificatesOf(certificate);
  if (!leaf || more.length > 0) return invalid("The certificate field contains more than one certificate.");
  const { asymmetricKeyType: type, asymmetricKeyDetails: details } = leaf.publicKey;
  const keyAlgorithm = algorithms[`${type} ${details?.modulusLength ?? details?.namedCurve}`];
  if (!keyAlgorithm) return invalid("The private key is not supported.");
  if (!leaf.checkPrivateKey(keyOf(key))) invalid("The private key does not match the public key of the certificate.");
  if (!leaf.issuer) invalid("The certificate's issuer field is empty.");
  const [notBefore, notAfter] = [Date.parse(leaf.validFrom), Date.parse(leaf.validTo)];
  if (now < notBefore || now > notAfter) invalid("The certificate is expired or not yet valid.");
  checkChain(leaf, chain ? certificatesOf(chain) : []);
  const names = [...(leaf.subjectAltName ?? "").matchAll(/DNS:([^,]+)/g)];
  const domains = (names.length > 0 ? names : [...(leaf.subject ?? "").matchAll(/^CN=(.+)/gm)]).map(
    ([, name = ""]) => name,
  );
  return { domains, keyAlgorithm, notBefore, notAfter, imported: { certificate, chain, key } };
}

const clientAuthentication = "1.3.6.1.5.5.7.3.2";

export function checkReimport(before: Certificate, after: Imported): void {
  if (before.type !== "IMPORTED") invalid("Only imported certificates can be reimported.");
  if (before.keyAlgorithm !== after.keyAlgorithm)
    invalid(`New certificate has a key of ${after.keyAlgorithm} which is different from ${before.keyAlgorithm}.`);
  if (after.domains.length === 0 && before.domains.length > 0) invalid("New certificate has no domain names.");
  // Node calls the extended key usages so.
  const usagesOf = (pem: string | undefined): string[] => (pem ? new X509Certificate(pem).keyUsage : undefined) ?? [];
  const kept = [...usagesOf(after.imported.certificate), clientAuthentication];
  if (usagesOf(before.imported?.certificate).some((usage) => !kept.includes(usage)))
    invalid(
      "New certificate is missing one or more Extended Key Usages supported by the currently imported certificate",
    );
}
