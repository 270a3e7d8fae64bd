import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https, { type RequestOptions } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import type { Counter, Registry } from "prom-client";
import { backoffDelay } from "../common/backoff.ts";
import { sharedCounter } from "../common/metrics.ts";
import { checkOnConnect } from "../common/sockets.ts";
import type { ClusterAccess } from "./config.ts";
import { KubeCredentials } from "./credentials.ts";
import { errorFromStatus, type KubeError } from "./errors.ts";

export interface ApiRequest {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string;
  readonly signal?: AbortSignal;
  /** Covers credentials, every attempt and the whole answer. */
  readonly timeoutMs?: number;
  /** Doing it twice would differ from doing it once, so it is not repeated after a lost answer. */
  readonly onlyOnce?: boolean;
  /** Called before each attempt, and again if that had to wait for a connection. It throws to stop the request. */
  readonly beforeSend?: () => void;
}

export interface TransportOptions {
  readonly timeoutMs?: number;
  readonly metrics?: Registry;
}

const mostAttempts = 6;
const longestRetryAfterMs = 10_000;
const newline = 0x0a;

/** HTTP to one API server over a pool of kept-alive connections. */
export class Transport {
  readonly access: ClusterAccess;
  readonly #options: TransportOptions;
  readonly #requests: Counter | undefined;
  readonly #credentials: KubeCredentials;
  readonly #agent: http.Agent;
  readonly #protocol: typeof http | typeof https;

  constructor(access: ClusterAccess, options: TransportOptions = {}, credentials = new KubeCredentials(access)) {
    this.access = access;
    this.#options = options;
    const help = "Requests to Kubernetes.";
    this.#requests =
      options.metrics && sharedCounter(options.metrics, "rest_client_requests_total", help, ["code", "method", "host"]);
    this.#credentials = credentials;
    this.#protocol = access.cluster.server.startsWith("https:") ? https : http;
    // Idle connections are dropped well before a load balancer or NAT would forget them without a word.
    this.#agent = new this.#protocol.Agent({
      keepAlive: true,
      keepAliveMsecs: 15_000,
      maxFreeSockets: 16,
      timeout: 45_000,
    });
  }

  /** The same server and credentials, on connections of its own. */
  separate(): Transport {
    return new Transport(this.access, this.#options, this.#credentials);
  }

  close(): void {
    this.#agent.destroy();
  }

  async json<T>(request: ApiRequest): Promise<T> {
    const deadline = this.#deadline(request);
    try {
      const text = await readText(await this.#open(request, deadline.signal));
      return parseAnswer(text, request);
    } catch (error) {
      throw deadline.signal.aborted ? deadline.signal.reason : error;
    } finally {
      deadline.release();
    }
  }

  /** A stream of one JSON value a line. `onOpen` is called once the server has accepted the request. */
  async *jsonLines<T>(request: ApiRequest, onOpen: () => void): AsyncGenerator<T> {
    const deadline = this.#deadline(request);
    try {
      const response = await this.#open(request, deadline.signal);
      onOpen();
      let partial: Buffer[] = [];
      for await (const chunk of response) {
        let rest: Buffer = chunk;
        for (let end = rest.indexOf(newline); end >= 0; end = rest.indexOf(newline)) {
          const line = Buffer.concat([...partial, rest.subarray(0, end)]).toString();
          partial = [];
          rest = rest.subarray(end + 1);
          if (line) yield parseAnswer<T>(line, request);
        }
        if (rest.length > 0) partial.push(rest);
      }
    } catch (error) {
      throw deadline.signal.aborted ? deadline.signal.reason : error;
    } finally {
      deadline.release();
    }
  }

  /** AbortSignal.any would do, but on Node 20 it leaks an entry in a long-lived signal for each use. */
  #deadline({ method, path, signal, timeoutMs = this.#options.timeoutMs ?? 30_000 }: ApiRequest): {
    signal: AbortSignal;
    release(): void;
  } {
    signal?.throwIfAborted();
    const controller = new AbortController();
    const forward = (): void => controller.abort(signal?.reason);
    const timer = setTimeout(() => {
      controller.abort(new Error(`${method} ${path} timed out after ${timeoutMs / 1000} s`));
    }, timeoutMs);
    signal?.addEventListener("abort", forward);
    return {
      signal: controller.signal,
      release: () => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", forward);
      },
    };
  }

  /** A successful response, after riding out throttling, a rotated token and connections that died while idle. */
  async #open(request: ApiRequest, signal: AbortSignal): Promise<IncomingMessage> {
    let renewed = false;
    for (let attempt = 1; ; attempt++) {
      const credentials = this.#credentials.get();
      const response = await this.#send(request, await unlessAborted(credentials, signal), signal);
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;

      const error = await readError(response);
      if (status === 401 && !renewed) {
        renewed = true;
        this.#credentials.discard(credentials);
      } else if (status === 429 && attempt < mostAttempts && !error.causes.includes("DisruptionBudget")) {
        await sleep(retryDelayMs(response, attempt), undefined, { signal });
      } else {
        throw error;
      }
    }
  }

  async #send(request: ApiRequest, credentials: RequestOptions, signal: AbortSignal): Promise<IncomingMessage> {
    const url = new URL(this.access.cluster.server.replace(/\/+$/, "") + request.path);
    for (const [name, value] of Object.entries(request.query ?? {})) {
      if (value !== undefined && value !== "") url.searchParams.set(name, String(value));
    }
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const headers = {
      ...credentials.headers,
      Accept: request.accept ?? "application/json",
      "User-Agent": "ballast",
      ...(body && { "Content-Type": request.contentType ?? "application/json", "Content-Length": body.length }),
    };
    const count = (code: string): void => this.#requests?.inc({ code, method: request.method, host: url.host });
    const { beforeSend } = request;
    // Each repeat uses up one pooled connection, and a new connection is never repeated, so this ends.
    for (;;) {
      beforeSend?.();
      const outgoing = this.#protocol.request(url, {
        agent: this.#agent,
        ...credentials,
        method: request.method,
        headers,
        signal,
      });
      if (beforeSend) outgoing.once("socket", (socket) => outgoing.once("close", checkOnConnect(socket, beforeSend)));
      try {
        const response = await new Promise<IncomingMessage>((resolve, reject) =>
          outgoing.on("response", resolve).on("error", reject).end(body),
        );
        count(String(response.statusCode));
        return response;
      } catch (error) {
        count("<error>");
        if (!outgoing.reusedSocket || !isReset(error) || request.onlyOnce) throw error;
      }
    }
  }
}

/** Stops waiting for an exec plugin that hangs. */
async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  signal.throwIfAborted();
  return Promise.race([work, once(signal, "abort").then(() => Promise.reject(signal.reason))]);
}

function isReset(error: unknown): boolean {
  return error instanceof Error && "code" in error && (error.code === "ECONNRESET" || error.code === "EPIPE");
}

function retryDelayMs(response: IncomingMessage, attempt: number): number {
  const asked = Number.parseFloat(response.headers["retry-after"] ?? "") * 1000;
  const ownMs = backoffDelay({ baseMs: 100, maxMs: longestRetryAfterMs }, attempt + 1);
  // This jitter only adds, as the server asked for at least that long.
  return (asked >= 0 ? Math.min(asked, longestRetryAfterMs) : ownMs) * (1 + Math.random() / 4);
}

async function readText(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of response) chunks.push(chunk);
  return Buffer.concat(chunks).toString();
}

async function readError(response: IncomingMessage): Promise<KubeError> {
  const text = await readText(response);
  try {
    return errorFromStatus(JSON.parse(text), response.statusCode ?? 0);
  } catch {
    return errorFromStatus(text, response.statusCode ?? 0);
  }
}

function parseAnswer<T>(text: string, { method, path }: ApiRequest): T {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be part of a Secret.
    throw new Error(`the answer to ${method} ${path} is not JSON`);
  }
}
