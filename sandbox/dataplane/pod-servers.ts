// What a simulated pod says on any of its ports: its name, in whichever protocol it is spoken to.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createHttp2Server, type Http2ServerRequest, Http2ServerResponse } from "node:http2";
import type { Socket } from "node:net";
import { WebSocketServer } from "ws";
import type { World } from "../aws/world.ts";
import type { Transport } from "../host/ports.ts";
import type { Certificates } from "./certificates.ts";
import { acceptTls, type Sockets } from "./sockets.ts";

/** One port of one pod. */
export interface PodPort {
  readonly uid: string;
  readonly name: string;
  readonly port: number;
  /** Where its program listens, if it really runs. */
  readonly loopbackPort?: number;
  isRunning(): boolean;
}

const tlsHandshake = 0x16;

/** A message whose first field is this text, as gRPC frames it. */
function grpcMessage(text: string): Buffer {
  const { length } = text;
  const size = length < 128 ? [length] : [(length & 127) | 128, length >> 7];
  const frame = Buffer.from([0, 0, 0, 0, 0, 0x0a, ...size, ...Buffer.from(text)]);
  frame.writeUInt32BE(frame.length - 5, 1);
  return frame;
}

export class PodServers {
  readonly #sockets: Sockets;
  readonly #certificates: Certificates;
  readonly #world: World;
  readonly #ports = new Map<string, Promise<number>>();

  constructor(sockets: Sockets, certificates: Certificates, world: World) {
    this.#sockets = sockets;
    this.#certificates = certificates;
    this.#world = world;
  }

  /** The loopback port that stands for a pod's, for as long as its containers run. */
  portOf(pod: PodPort, transport: Transport): Promise<number> {
    const key = `${pod.uid} ${transport} ${pod.port}`;
    const known = this.#ports.get(key);
    if (known) return known;
    const isOver = (): boolean => !pod.isRunning();
    this.#sockets.when(isOver, () => this.#ports.delete(key));
    const port =
      transport === "udp" ? this.#bind(pod, isOver) : this.#sockets.listen((one) => this.#serve(pod, one), isOver);
    this.#ports.set(key, port);
    return port;
  }

  async #bind(pod: PodPort, isOver: () => boolean): Promise<number> {
    const socket = await this.#sockets.bind(isOver);
    socket.on("message", (data, { port, address }) => socket.send([`${pod.name}: `, data], port, address));
    return socket.address().port;
  }

  async #serve(pod: PodPort, socket: Socket): Promise<void> {
    await once(socket, "readable");
    const first: Buffer | null = socket.read();
    if (!first) return void socket.end();
    socket.unshift(first);
    if (first[0] === tlsHandshake) {
      const options = { ...(await this.#certificates.tlsOptionsOf("pods")), ALPNProtocols: ["h2", "http/1.1"] };
      return this.#serve(pod, await acceptTls(socket, options));
    }
    const version = /^[A-Z]+ \S+ HTTP\/(\d)/.exec(first.toString("latin1"))?.[1];
    if (version === "2") {
      socket.allowHalfOpen = false;
      createHttp2Server((request, response) => this.#answer(pod, request, response)).emit("connection", socket);
    } else if (version) {
      const server = createServer((request, response) => this.#answer(pod, request, response));
      new WebSocketServer({ server }).on("connection", (client) => {
        client.on("error", () => socket.destroy()).on("message", (data) => client.send(`${pod.name}: ${data}`));
      });
      server.emit("connection", socket);
    } else {
      socket.on("data", (data) => socket.write(Buffer.concat([Buffer.from(`${pod.name}: `), data])));
      socket.on("end", () => socket.end());
    }
  }

  async #answer(
    { name, port }: PodPort,
    request: IncomingMessage | Http2ServerRequest,
    response: ServerResponse | Http2ServerResponse,
  ): Promise<void> {
    const { method, url = "", headers } = request.resume();
    const seconds = Number(new URLSearchParams(url.split("?")[1]).get("seconds"));
    if (seconds > 0) await this.#world.sleep(seconds * 1000);
    if (response instanceof Http2ServerResponse && headers["content-type"]?.startsWith("application/grpc")) {
      response.addTrailers({ "grpc-status": "0" });
      response.writeHead(200, { "content-type": "application/grpc" }).end(grpcMessage(name));
    } else if (headers.accept === "application/json") {
      response.setHeader("content-type", "application/json");
      response.end(`${JSON.stringify({ pod: name, port, method, url, headers })}\n`);
    } else {
      response.setHeader("content-type", "text/plain");
      response.end(`${name}\n`);
    }
  }
}
