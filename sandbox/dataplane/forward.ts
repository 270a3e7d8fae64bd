// Passes one HTTP request on over a connection that is already open, and the response back.
import { once } from "node:events";
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage, ServerResponse } from "node:http";
import { connect as connectHttp2, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { messageOf } from "../../src/common/errors.ts";
import { Undeliverable } from "./router.ts";
import { join } from "./sockets.ts";

export type Request = IncomingMessage | Http2ServerRequest;
export type Response = ServerResponse | Http2ServerResponse;

/** The request as the next hop is to see it. */
interface Head {
  readonly method: string;
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
}

const hopByHop = /^(:.*|connection|keep-alive|proxy-.*|te|transfer-encoding|upgrade|http2-settings)$/;

export function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !hopByHop.test(name)));
}

export function setHead(response: Response, status: number, headers: IncomingHttpHeaders): void {
  response.statusCode = status;
  for (const [name, value] of Object.entries(headers)) if (value !== undefined) response.setHeader(name, value);
}

/** For CONNECT and upgrades, where the server hands over the bare socket. */
export function responseTo(request: IncomingMessage): ServerResponse {
  const response = new ServerResponse(request).on("finish", () => request.socket.end());
  response.assignSocket(request.socket);
  return response;
}

/** Unlike AWS, says why in the body. */
export function respondWithFailure(response: Response, error: unknown): void {
  if (response.headersSent) return void response.destroy();
  const isKnown = error instanceof Undeliverable;
  setHead(response, isKnown ? error.status : 502, { "content-type": "text/plain" });
  response.end(isKnown ? `${error.message}\n` : `The connection failed: ${messageOf(error)}.\n`);
}

export async function forwardHttp1(request: Request, response: Response, head: Head, socket: Socket): Promise<void> {
  const outgoing = httpRequest({ ...head, setHost: false, createConnection: () => socket });
  response.once("close", () => socket.destroy());
  request.pipe(outgoing.on("error", () => socket.destroy()));
  const [incoming]: IncomingMessage[] = await once(outgoing, "response");
  if (!incoming) return;
  setHead(response, incoming.statusCode ?? 502, endToEnd(incoming.headers));
  incoming.pipe(response);
  await once(incoming, "end");
}

export async function forwardHttp2(request: Request, response: Response, head: Head, socket: Socket): Promise<void> {
  const { host, ...headers } = head.headers;
  // The URL is never dialled.
  const session = connectHttp2("http://target.invalid", { createConnection: () => socket });
  session.on("error", () => socket.destroy());
  response.once("close", () => session.destroy());
  const pseudo = { ":method": head.method, ":path": head.path, ":authority": host };
  const stream = session.request({ ...headers, ...pseudo, te: "trailers" }, { endStream: false });
  stream.on("trailers", (trailers) => response.addTrailers(trailers));
  stream.on("response", (received) => {
    setHead(response, Number(received[":status"]), endToEnd(received));
    stream.pipe(response, { end: false });
  });
  request.pipe(stream);
  await Promise.race([once(stream, "end"), once(stream, "close")]);
  if (stream.rstCode) throw new Error("the target reset the stream");
  response.end();
}

/** From here on the client and the target speak to each other. */
export function forwardUpgrade(client: Duplex, { method, path, headers }: Head, socket: Socket): void {
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`${method} ${path} HTTP/1.1\r\n${lines.join("")}\r\n`);
  join(client, socket);
}
