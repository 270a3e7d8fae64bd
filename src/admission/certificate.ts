import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import { type Clock, sleep } from "../common/clock.ts";
import { messageOf, UserError } from "../common/errors.ts";
import type { Logger } from "../common/log.ts";

interface CertificateFiles {
  readonly certificate: string;
  readonly key: string;
  /** When given, callers need a certificate from this CA. */
  readonly clientCa?: string;
}

export interface TlsCredentials {
  readonly cert: string;
  readonly key: string;
  readonly ca: string | undefined;
}

export interface CredentialSource {
  readonly verifiesClients: boolean;
  /** Calls `use` with the first credentials, and then with each replacement. Resolves after its first attempt. */
  follow(use: (credentials: TlsCredentials) => void): Promise<void>;
}

type CredentialDeps = { readonly clock: Clock; readonly log: Logger; readonly signal: AbortSignal };

const checkEveryMs = 2000;

export function expiryOf(certificate: string): number {
  return Date.parse(new X509Certificate(certificate).validTo);
}

export function credentialsFromFiles(deps: CredentialDeps, files: CertificateFiles): CredentialSource {
  return {
    verifiesClients: files.clientCa !== undefined,
    async follow(use) {
      const first = await readCredentials(files);
      use(first);
      void followCredentials(deps, files, first, use);
    },
  };
}

/** @throws UserError when a file is missing, or the key is not the certificate's */
async function readCredentials({ certificate, key, clientCa }: CertificateFiles): Promise<TlsCredentials> {
  try {
    const credentials = {
      cert: await readFile(certificate, "utf8"),
      key: await readFile(key, "utf8"),
      ca: clientCa && (await readFile(clientCa, "utf8")),
    };
    if (!credentials.cert || !credentials.key) throw new Error("the certificate or its key is empty");
    createSecureContext(credentials);
    return credentials;
  } catch (error) {
    throw new UserError(
      `Cannot use the webhook certificate ${certificate}: ${messageOf(error)}. Point --webhook-cert-dir at a certificate and its key, name a Secret in --webhook-cert-secret, or pass --webhook-bind-port=0 to serve no webhook.`,
    );
  }
}

/**
 * Calls `use` whenever the files hold other credentials that work. They are polled, because the kubelet updates a
 * mounted Secret by swapping a symbolic link, which file watches miss.
 */
async function followCredentials(
  { clock, log, signal }: CredentialDeps,
  files: CertificateFiles,
  inUse: TlsCredentials,
  use: (credentials: TlsCredentials) => void,
): Promise<void> {
  let current = inUse;
  let failures = 0;
  for (await sleep(clock, checkEveryMs, signal); !signal.aborted; await sleep(clock, checkEveryMs, signal)) {
    try {
      const credentials = await readCredentials(files);
      failures = 0;
      if (isDeepStrictEqual(credentials, current)) continue;
      use(credentials);
      current = credentials;
      log.info("loaded a new webhook certificate");
    } catch (error) {
      // One failure may only mean that the two files were caught between their writes.
      if (++failures === 2) log.warn(`${messageOf(error)} The earlier certificate stays in use.`);
    }
  }
}
