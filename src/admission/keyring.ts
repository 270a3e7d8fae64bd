// The controller's own certificates, and the order in which one replaces another.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { expiryOf } from "./certificate.ts";

interface Identity {
  readonly certificate: string;
  readonly key: string;
  readonly expiresAt: number;
  readonly hosts: readonly string[];
}

/** Each is its own CA, and all three are trusted. */
export interface Keyring {
  /** A replica that is behind may still serve it. */
  readonly previous?: Identity;
  readonly current?: Identity;
  /** Nobody serves it until every API server trusts it. */
  readonly next?: Identity;
}

interface RotationInput {
  readonly now: number;
  readonly validityMs: number;
  /** The names under which the API server calls. */
  readonly hosts: readonly string[];
  /** Since when every webhook has been seen to trust `next`. */
  readonly nextTrustedAt: number | undefined;
}

export type RotationStep =
  { kind: "issue"; as: "current" | "next" } | { kind: "promote" } | { kind: "wait"; untilMs: number };

type SecretData = Readonly<Record<string, string>>;

const formatVersion = 1;
const longestSettleMs = 60_000;
const prefixes = { previous: "previous", current: "tls", next: "next" } as const;

const encode = (text: string): string => Buffer.from(text).toString("base64");
const decode = (base64 = ""): string => Buffer.from(base64, "base64").toString();

/** Undefined unless they are a certificate and its key. */
export function identityOf(certificate: string, key: string): Identity | undefined {
  try {
    const parsed = new X509Certificate(certificate);
    if (!parsed.checkPrivateKey(createPrivateKey(key))) return undefined;
    const hosts = (parsed.subjectAltName ?? "").split(", ").map((name) => name.replace(/^[^:]*:/, ""));
    return { certificate, key, expiresAt: expiryOf(certificate), hosts };
  } catch {
    return undefined;
  }
}

/** A later release's Secret is served as it is, and never rewritten. */
export function isNewerFormat(data: SecretData): boolean {
  return Number(decode(data.version)) > formatVersion;
}

export function readKeyring(data: SecretData): Keyring {
  const read = (prefix: string): Identity | undefined =>
    identityOf(decode(data[`${prefix}.crt`]), decode(data[`${prefix}.key`]));
  return { previous: read(prefixes.previous), current: read(prefixes.current), next: read(prefixes.next) };
}

export function secretDataOf(keyring: Keyring): SecretData {
  const entries = (prefix: string, identity: Identity | undefined): SecretData =>
    identity ? { [`${prefix}.crt`]: encode(identity.certificate), [`${prefix}.key`]: encode(identity.key) } : {};
  return {
    version: encode(String(formatVersion)),
    ...entries(prefixes.previous, keyring.previous),
    ...entries(prefixes.current, keyring.current),
    ...entries(prefixes.next, keyring.next),
  };
}

/** As `caBundle` takes it. */
export function bundleOf({ previous, current, next }: Keyring): string {
  return encode([previous, current, next].map((identity) => identity?.certificate ?? "").join(""));
}

export function nextRotationStep({ current, next }: Keyring, circumstances: RotationInput): RotationStep {
  const { now, validityMs, hosts, nextTrustedAt } = circumstances;
  const works = (identity: Identity | undefined): identity is Identity =>
    identity !== undefined && identity.expiresAt > now && hosts.every((host) => identity.hosts.includes(host));
  if (!works(current)) return works(next) ? { kind: "promote" } : { kind: "issue", as: "current" };
  if (!works(next)) {
    const renewAt = current.expiresAt - validityMs / 3;
    return now >= renewAt ? { kind: "issue", as: "next" } : { kind: "wait", untilMs: renewAt };
  }
  // Each API server follows the webhook configurations by a watch of its own, and none says how far it has got.
  const settleMs = Math.min(longestSettleMs, validityMs / 6);
  const promoteAt = Math.min((nextTrustedAt ?? Number.POSITIVE_INFINITY) + settleMs, current.expiresAt);
  return now >= promoteAt ? { kind: "promote" } : { kind: "wait", untilMs: promoteAt };
}
