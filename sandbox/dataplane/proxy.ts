// An HTTP proxy that leads to the sandbox's load balancers, and nowhere else. It resolves no name.
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { isIP, type Socket } from "node:net";
import type { ListenerDeps } from "./connection.ts";
import { endToEnd, forwardHttp1, respondWithFailure, responseTo } from "./forward.ts";
import type { FrontendOptions, Frontends } from "./frontends.ts";
import { Undeliverable, upToDate } from "./router.ts";
import { join, never } from "./sockets.ts";

const clientHeader = "proxy-client-address";

const usage =
  "Use this address as an HTTP proxy, or ask it for a local port at /tcp/HOSTNAME:PORT or /udp/HOSTNAME:PORT.";

function destinationOf(authority: string, { headers }: IncomingMessage): FrontendOptions {
  const url = URL.parse(`http://${authority}`);
  if (!url) throw new Undeliverable(400, usage);
  const client = headers[clientHeader]?.toString();
  if (client !== undefined && !isIP(client)) throw new Undeliverable(400, `Give ${clientHeader} one IP address.`);
  return { hostname: url.hostname, port: Number(url.port || 80), client };
}

/** Gives the proxy's port. */
export function startProxy({ router, sockets }: ListenerDeps, frontends: Frontends): Promise<number> {
  /** Checks first, since a port that only resets cannot say why. */
  const portOf = (options: FrontendOptions): Promise<number> => {
    const frontend = frontends.describe(options);
    router.accept(frontend, upToDate);
    return frontends.portOf(frontend);
  };
  const open = async (authority: string, request: IncomingMessage): Promise<Socket> =>
    sockets.connect(await portOf(destinationOf(authority, request)), never);

  const serve = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const { method = "GET", url = "", headers } = request;
    const [, proxied, path = ""] = /^http:\/\/([^/?]*)\/?(.*)$/i.exec(url) ?? [];
    if (proxied !== undefined) {
      const head = { method, path: `/${path}`, headers: endToEnd(headers) };
      return forwardHttp1(request, response, head, await open(proxied, request));
    }
    const [, transport, authority = ""] = url.split("/");
    if (transport !== "tcp" && transport !== "udp") throw new Undeliverable(400, usage);
    response.end(`${await portOf({ ...destinationOf(authority, request), transport })}\n`);
  };

  const tunnel = async (request: IncomingMessage, client: Socket): Promise<void> => {
    const socket = await open(request.url ?? "", request);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    join(client, socket);
  };

  const server = createServer((request, response) => {
    serve(request, response).catch((error: unknown) => respondWithFailure(response, error));
  }).on("connect", (request: IncomingMessage, _client, rest: Buffer) => {
    request.socket.unshift(rest);
    tunnel(request, request.socket).catch((error: unknown) => respondWithFailure(responseTo(request), error));
  });
  return sockets.listen((socket) => void server.emit("connection", socket), never);
}
