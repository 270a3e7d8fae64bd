// Reads a TLS Secret into what ACM takes. No message here may quote the Secret, or an error that came from its key.

import { createPrivateKey, type KeyObject, type X509Certificate } from "node:crypto";
import type { CertificateContent, KeyPair } from "../../model/certificates.ts";
import { certificatesIn, contentOf, isSelfIssued } from "../../model/x509.ts";

type SecretData = Readonly<Record<string, string>>;

export interface TlsSecret {
  readonly content: CertificateContent;
  readonly keyPair: KeyPair;
}

export interface SecretFault {
  /** Follows the Secret's name. */
  readonly fault: string;
  readonly remedy: string;
}

function unlessThrown<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** From the leaf's issuer upwards. ACM refuses a chain that is out of order, or holds a stranger. */
function chainOf(leaf: X509Certificate, pool: readonly X509Certificate[]): X509Certificate[] {
  const chain: X509Certificate[] = [];
  const { notBefore } = contentOf(leaf, []);
  const current = pool.filter((one) => contentOf(one, []).notAfter > notBefore);
  for (let last = leaf; !isSelfIssued(last); ) {
    const child = last;
    const issuer = current.find((one) => !chain.includes(one) && child.checkIssued(one) && child.verify(one.publicKey));
    if (!issuer) break;
    chain.push(issuer);
    last = issuer;
  }
  return chain;
}

function keyIn(pem: string): KeyObject | SecretFault {
  if (pem.includes("ENCRYPTED"))
    return { fault: "has an encrypted tls.key", remedy: "Store the key without a passphrase." };
  return (
    unlessThrown(() => createPrivateKey(pem)) ?? {
      fault: "has no PEM private key in tls.key",
      remedy: "Store the key as PEM, and encode it in base64 only once.",
    }
  );
}

function parse({
  "tls.crt": crt = "",
  "tls.key": keyText = "",
  "ca.crt": ca = "",
}: SecretData): TlsSecret | SecretFault {
  if (crt.trim() === "" || keyText.trim() === "") {
    const remedy = "Put the certificate in tls.crt and its key in tls.key, or wait for cert-manager to issue them.";
    return { fault: `has no ${crt.trim() === "" ? "tls.crt" : "tls.key"}`, remedy };
  }
  const given = unlessThrown(() => certificatesIn(crt));
  if (!given?.length) {
    const fault = given ? "has no PEM certificate in tls.crt" : "has a damaged certificate in tls.crt";
    return { fault, remedy: "Store the certificate and its chain as PEM, and encode them in base64 only once." };
  }
  const key = keyIn(keyText);
  if ("fault" in key) return key;
  const leaf = given.find((one) => one.checkPrivateKey(key));
  if (!leaf) {
    const remedy = "Store the key that the certificate was issued for.";
    return { fault: "has a tls.key that does not match its tls.crt", remedy };
  }
  if (!leaf.issuer) {
    const remedy = "Give it a subject. With cert-manager's self-signed issuer, set commonName in the Certificate.";
    return { fault: "has a certificate with an empty issuer name, which ACM refuses", remedy };
  }
  const chain = chainOf(leaf, [...given, ...(unlessThrown(() => certificatesIn(ca)) ?? [])]);
  return {
    content: contentOf(leaf, chain),
    keyPair: {
      certificate: leaf.toString(),
      chain: chain.length > 0 ? chain.map((one) => one.toString()).join("") : undefined,
      privateKey: () => key.export({ type: "pkcs8", format: "pem" }).toString(),
    },
  };
}

/** Every reconcile asks, and the cache gives the same object until the Secret changes. */
const parsed = new WeakMap<SecretData, TlsSecret | SecretFault>();

export function readTlsSecret(data: SecretData): TlsSecret | SecretFault {
  const known = parsed.get(data) ?? parse(data);
  parsed.set(data, known);
  return known;
}
