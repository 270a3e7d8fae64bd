import { readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { createSecureContext, type SecureContext } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import type { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf, UserError } from "../common/errors.ts";
import type { ClusterAccess } from "./config.ts";
import type { User } from "./config-file.ts";

const reuseMs = 30_000;

/** The TLS material and headers of a request, kept current as tokens rotate and exec plugins' answers expire. */
export class KubeCredentials {
  readonly #access: ClusterAccess;
  /** Holds what an exec plugin last answered. */
  #library: KubeConfig | undefined;
  #current: Promise<RequestOptions> | undefined;
  #loadedAt = 0;
  #tls: { readonly material: unknown; readonly context: SecureContext } | undefined;

  constructor(access: ClusterAccess) {
    this.#access = access;
  }

  get(): Promise<RequestOptions> {
    if (!this.#current || performance.now() - this.#loadedAt > reuseMs) {
      this.#loadedAt = performance.now();
      this.#current = this.#load();
    }
    return this.#current;
  }

  /** Forgets credentials that the server refused. Many requests may report the same ones. */
  discard(refused: Promise<RequestOptions>): void {
    if (this.#current !== refused) return;
    this.#current = undefined;
    this.#library = undefined;
  }

  async #load(): Promise<RequestOptions> {
    const { cluster, source } = this.#access;
    const user = userFor(this.#access);
    try {
      const token = (user.tokenFile ? readFileSync(user.tokenFile, "utf8") : user.token)?.trim();
      const needsLibrary = user.exec || user.authProvider || user.username || user.impersonateUser || cluster.proxyUrl;
      const options = this.#withContext(needsLibrary ? await this.#fromLibrary(user) : tlsOptions(cluster, user));
      return token ? { ...options, headers: { ...options.headers, Authorization: `Bearer ${token}` } } : options;
    } catch (error) {
      this.#current = undefined;
      // A JSON error would quote the plugin's output, which may hold a token.
      const reason = error instanceof SyntaxError ? "the exec plugin did not print JSON" : messageOf(error).trim();
      throw new UserError(`Cannot get credentials from ${source}: ${reason || "the exec plugin failed"}`);
    }
  }

  /** Parsing certificates and a key is slow, so it is not repeated for each connection, or for files that are unchanged. */
  #withContext(options: RequestOptions): RequestOptions & { secureContext: SecureContext } {
    const material = [options.ca, options.cert, options.key];
    if (!this.#tls || !isDeepStrictEqual(material, this.#tls.material)) {
      this.#tls = { material, context: createSecureContext(options) };
    }
    return { ...options, secureContext: this.#tls.context };
  }

  /** The library is a third of the program by size, and a pod's token needs none of it. */
  async #fromLibrary(user: User): Promise<RequestOptions> {
    const { cluster } = this.#access;
    const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
    if (!this.#library) {
      this.#library = new KubeConfig();
      const isPlain = cluster.server.startsWith("http:");
      this.#library.loadFromClusterAndUser(isPlain ? { ...cluster, skipTLSVerify: true } : cluster, user);
    }
    const options: RequestOptions = { headers: {} };
    await this.#library.applyToHTTPSOptions(options);
    // The library's agent closes each connection after one request, so it serves only where a proxy demands it.
    if (!cluster.proxyUrl) delete options.agent;
    return options;
  }
}

/** Credentials never cross a network in the clear. */
function userFor({ cluster, user }: ClusterAccess): User {
  const { protocol, hostname } = new URL(cluster.server);
  return protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname) ? { name: "none" } : user;
}

function tlsOptions(cluster: ClusterAccess["cluster"], user: User): RequestOptions {
  const pem = (data: string | undefined, file: string | undefined): Buffer | undefined => {
    if (data) return Buffer.from(data, "base64");
    return file ? readFileSync(file) : undefined;
  };
  return {
    ca: pem(cluster.caData, cluster.caFile),
    cert: pem(user.certData, user.certFile),
    key: pem(user.keyData, user.keyFile),
    servername: cluster.tlsServerName,
    rejectUnauthorized: !cluster.skipTLSVerify,
  };
}
