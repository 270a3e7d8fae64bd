// Certificates and TLS Secrets as a CA would issue them.
import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";

const dayMs = 86_400_000;
const rsa = (modulusLength: number) => ({
  name: "RSASSA-PKCS1-v1_5",
  hash: "SHA-256",
  modulusLength,
  publicExponent: new Uint8Array([1, 0, 1]),
});
const algorithms = {
  "P-256": { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" },
  "P-384": { name: "ECDSA", namedCurve: "P-384", hash: "SHA-256" },
  "RSA 2048": rsa(2048),
  Ed25519: { name: "Ed25519" },
};

export interface IssueOptions {
  keyType?: keyof typeof algorithms;
  /** Otherwise it is self-signed. */
  issuer?: Issued;
  subject?: string;
  isAuthority?: boolean;
  /** Days from now. */
  from?: number;
  until?: number;
  usages?: string[];
}

export type Issued = { certificate: string; key: string; keyObject: KeyObject; subject: string; signer: object };

export async function issue(hosts: string[], options: IssueOptions = {}): Promise<Issued> {
  const { keyType = "P-256", issuer, subject = `CN=${hosts[0] ?? "none"}`, from = -1, until = 90 } = options;
  const keys = await webcrypto.subtle.generateKey(algorithms[keyType], true, ["sign", "verify"]);
  const signer = { signingKey: keys.privateKey, signingAlgorithm: algorithms[keyType] };
  const names = hosts.map((value) => ({ type: "dns", value }));
  const certificate = await x509.X509CertificateGenerator.create({
    ...(issuer?.signer ?? signer),
    subject,
    issuer: issuer?.subject ?? subject,
    publicKey: keys.publicKey,
    notBefore: new Date(Date.now() + from * dayMs),
    notAfter: new Date(Date.now() + until * dayMs),
    extensions: [
      new x509.BasicConstraintsExtension(options.isAuthority ?? false),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
      ...(options.usages ? [new x509.ExtendedKeyUsageExtension(options.usages)] : []),
    ],
  });
  const keyObject = KeyObject.from(keys.privateKey);
  const key = keyObject.export({ type: "pkcs8", format: "pem" }).toString();
  return { certificate: `${certificate.toString("pem")}\n`, key, keyObject, subject, signer };
}

export const tlsData = ({ certificate, key }: Issued) => ({ "tls.crt": certificate, "tls.key": key });

export function tlsSecret(namespace: string, name: string, data: Record<string, string>) {
  const encoded = Object.entries(data).map(([key, text]) => [key, btoa(text)]);
  const metadata = { namespace, name };
  return { apiVersion: "v1", kind: "Secret", type: "kubernetes.io/tls", metadata, data: Object.fromEntries(encoded) };
}

/** Pieces of a key in each form that it could be printed in. None is public, as the end of an EC key is. */
export function tracesOf({ key, keyObject }: Issued): string[] {
  const secret = Buffer.from(keyObject.export({ format: "jwk" }).d, "base64url");
  const lines = key.split("\n");
  const bytes = [...Buffer.from(lines[1].slice(50))].join(",");
  return [
    "PRIVATE KEY",
    lines[1].slice(50),
    lines[2].slice(0, 24),
    btoa(key).slice(120, 150),
    secret.toString("hex"),
    bytes,
  ];
}
