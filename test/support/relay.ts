import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer, type ServerResponse } from "node:http";
import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from "node:http2";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parse, stringify } from "yaml";
import { loopback } from "../../sandbox/host/ports.ts";
import type { World } from "./world.ts";

export interface Relayed {
  readonly method: string;
  /** As in `ingresses` or `pods.eviction`. */
  readonly resource: string;
}

/** An open watch, seen from the relay. */
export interface Stream {
  readonly resource: string;
  /** While set, the client hears nothing: no event, and not the end. */
  isSilent: boolean;
  send(event: string): void;
  cut(): void;
}

/** Hooks that change what passes. */
export interface Interceptor {
  /** Says what befalls a request. A function runs after the server has answered, before the client hears of it. */
  onRequest?(request: Relayed): "internal-error" | "lost-reply" | (() => Promise<unknown>) | undefined;
  /** Gets each watch event in the client's place. */
  onEvent?(stream: Stream, event: string): void;
}

function resourceOf(path: string): string {
  const rest = path.replace(/\?.*/s, "").replace(/^\/(api|apis\/[^/]+)\/[^/]+\/(namespaces\/[^/]+\/)?/, "");
  const [plural, _name, subresource] = rest.split("/");
  return [plural, subresource].filter(Boolean).join(".");
}

/**
 * Stands before the sandbox's API server, and records each request of whoever uses its kubeconfig, as `METHOD path`.
 * @param as the kubeconfig whose rights those requests have
 */
export async function startRelay({ cluster }: Pick<World, "cluster">, as = cluster.kubeconfig) {
  const config = parse(await readFile(as, "utf8"));
  const [{ cluster: real }] = config.clusters;
  const ca = Buffer.from(real["certificate-authority-data"], "base64");
  // One connection for all, since a TLS handshake for each watch would be most of the relay's work.
  let session: ClientHttp2Session | undefined;
  const connection = () => {
    if (!session || session.closed || session.destroyed) session = connect(real.server, { ca }).on("error", () => {});
    return session;
  };
  const authorization = `Bearer ${config.users[0].user.token}`;
  const holds = new Map<RegExp, Promise<void>>();
  const relay = {
    requests: [] as string[],
    /** Those that write, whatever became of them. */
    writes: [] as Relayed[],
    /** The resource of each watch event, but for bookmarks. */
    events: [] as string[],
    streams: new Set<Stream>(),
    interceptor: {} as Interceptor,
    /** Keeps matching requests waiting, until the result is called. */
    hold(pattern: RegExp) {
      let release = () => {};
      holds.set(pattern, new Promise((resolve) => (release = resolve)));
      return release;
    },
  };

  function follow(resource: string, reply: ClientHttp2Stream, outgoing: ServerResponse) {
    const send = (event: string) => void (stream.isSilent || outgoing.writableEnded || outgoing.write(`${event}\n`));
    const stream: Stream = { resource, isSilent: false, send, cut: () => void outgoing.destroy() };
    relay.streams.add(stream);
    outgoing.on("close", () => relay.streams.delete(stream)).flushHeaders();
    reply.on("end", () => stream.isSilent || outgoing.end());
    createInterface({ input: reply })
      .on("error", stream.cut)
      .on("line", (event) => {
        if (!event.startsWith('{"type":"BOOKMARK"')) relay.events.push(resource);
        if (relay.interceptor.onEvent) relay.interceptor.onEvent(stream, event);
        else send(event);
      });
  }

  const server = createServer(async (incoming, outgoing) => {
    const { method = "", url: path = "" } = incoming;
    const relayed = { method, resource: resourceOf(path) };
    relay.requests.push(`${method} ${path}`);
    if (method !== "GET") relay.writes.push(relayed);
    for (const [pattern, released] of holds) if (pattern.test(`${method} ${path}`)) await released;
    const fate = relay.interceptor.onRequest?.(relayed);
    if (fate === "internal-error") {
      outgoing.writeHead(500).end(JSON.stringify({ kind: "Status", code: 500, reason: "InternalError" }));
      return;
    }
    const cut = () => outgoing.destroy();
    const { accept, "content-type": type, "user-agent": agent } = incoming.headers;
    const headers = {
      ":method": method,
      ":path": path,
      accept,
      "content-type": type,
      "user-agent": agent,
      authorization,
    };
    const onward = connection().request(headers, { endStream: method === "GET" });
    onward.on("error", cut).on("close", () => (onward.rstCode || !onward.readableEnded) && cut());
    onward.on("response", async ({ ":status": status = 502, ...replyHeaders }) => {
      if (fate === "lost-reply") return cut();
      await fate?.();
      outgoing.writeHead(status, replyHeaders);
      const isWatch = status === 200 && /[?&]watch=/.test(path);
      return isWatch ? follow(relayed.resource, onward, outgoing) : onward.pipe(outgoing);
    });
    outgoing.on("close", () => onward.close(constants.NGHTTP2_CANCEL));
    if (method !== "GET") incoming.pipe(onward);
  });
  // An idle connection that the relay closed would be a fault that no one asked for.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, loopback), "listening");
  const { port } = server.address() as AddressInfo;
  config.clusters[0].cluster = { server: `http://${loopback}:${port}`, "insecure-skip-tls-verify": true };
  const kubeconfig = join(cluster.dir, `relay-${port}.kubeconfig`);
  await writeFile(kubeconfig, stringify(config), { mode: 0o600 });
  const stop = () => {
    server.close().closeAllConnections();
    session?.destroy();
  };
  return Object.assign(relay, { kubeconfig, stop });
}

export type Relay = Awaited<ReturnType<typeof startRelay>>;
