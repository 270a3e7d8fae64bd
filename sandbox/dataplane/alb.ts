// The listeners of an application load balancer.
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import type { Listener, Route, TargetGroup } from "../aws/index.ts";
import { ownResponse } from "./actions.ts";
import { type Connection, connectToTarget, type ListenerDeps } from "./connection.ts";
import {
  endToEnd,
  forwardHttp1,
  forwardHttp2,
  forwardUpgrade,
  type Request,
  type Response,
  respondWithFailure,
  responseTo,
  setHead,
} from "./forward.ts";
import { type Frontend, Undeliverable } from "./router.ts";
import { acceptTls } from "./sockets.ts";

export async function serveAlb(deps: ListenerDeps, connection: Connection, listener: Listener): Promise<void> {
  const socket = listener.protocol === "HTTPS" ? await terminateTls(deps, connection, listener) : connection.socket;
  const handle = (request: Request, response: Response, upgraded?: Socket): void => {
    serveRequest(deps, connection, { request, response, upgraded }).catch((error: unknown) =>
      respondWithFailure(response, error),
    );
  };
  if (socket instanceof TLSSocket && socket.alpnProtocol === "h2") {
    socket.allowHalfOpen = false;
    return void createHttp2Server(handle).emit("connection", socket);
  }
  createServer(handle)
    .on("upgrade", (request: IncomingMessage, _socket, rest: Buffer) => {
      socket.unshift(rest);
      handle(request, responseTo(request), socket);
    })
    .emit("connection", socket);
}

async function terminateTls(deps: ListenerDeps, { socket, frontend }: Connection, listener: Listener): Promise<Socket> {
  if (listener.mutualAuthentication?.Mode === "verify") throw new Error("Simulated trust stores trust no client");
  const hasHttp2 = deps.router.balancerAt(frontend.hostname).attributes["routing.http2.enabled"] !== "false";
  const ALPNProtocols = hasHttp2 ? ["h2", "http/1.1"] : ["http/1.1"];
  return acceptTls(socket, { ...(await deps.certificates.tlsOptionsFor(listener, socket)), ALPNProtocols });
}

interface Exchange {
  readonly request: Request;
  readonly response: Response;
  /** The client's socket, if it asks to change protocols. */
  readonly upgraded: Socket | undefined;
}

async function serveRequest(deps: ListenerDeps, { frontend, node }: Connection, exchange: Exchange): Promise<void> {
  const { request, response, upgraded } = exchange;
  const { method = "GET", url: path } = request;
  const host = request.headers.host ?? request.headers[":authority"]?.toString();
  const received = endToEnd(request.headers);
  const headers = Object.fromEntries(Object.entries(received).map(([name, value]) => [name, `${value}`]));
  const route = deps.router.route(frontend, node, { host, path, method, headers });
  const own = ownResponse(route);
  if (own) {
    setHead(response, own.status, own.headers ?? {});
    return void response.end(own.body ?? "");
  }
  const target = deps.router.choose(frontend, node, route);
  checkProtocolVersion(request, target.group);
  const isHttp1 = target.group.protocolVersion === "HTTP1";
  const socket = await connectToTarget(deps, target, isHttp1 ? "http/1.1" : "h2");
  const head = { method, path: route.path, headers: withForwardedHeaders(received, frontend, route) };
  if (upgraded) {
    const upgrade = { connection: "upgrade", upgrade: request.headers.upgrade };
    return forwardUpgrade(upgraded, { ...head, headers: { ...head.headers, ...upgrade } }, socket);
  }
  await (isHttp1 ? forwardHttp1 : forwardHttp2)(request, response, head, socket);
}

function checkProtocolVersion(request: Request, { name, protocolVersion }: TargetGroup): void {
  const isHttp2 = request.httpVersionMajor === 2;
  const isGrpc = isHttp2 && request.headers["content-type"]?.startsWith("application/grpc");
  const fits =
    protocolVersion === "HTTP1" ? !isGrpc : isHttp2 && (protocolVersion === "HTTP2" || request.method === "POST");
  if (!fits)
    throw new Undeliverable(464, `The request does not suit ${name}, whose protocol version is ${protocolVersion}.`);
}

function withForwardedHeaders(headers: IncomingHttpHeaders, frontend: Frontend, route: Route): IncomingHttpHeaders {
  return {
    ...headers,
    host: route.host,
    "x-forwarded-for": [headers["x-forwarded-for"] ?? [], frontend.client].flat().join(", "),
    "x-forwarded-proto": route.listener.protocol.toLowerCase(),
    "x-forwarded-port": `${frontend.port}`,
  };
}
