// Every socket of the data plane. They are bound and connected to loopback, and to nothing else.
import { createSocket, type Socket as UdpSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { createServer as createTlsServer, type TLSSocket, type TlsOptions } from "node:tls";
import { loopback } from "../host/ports.ts";

/** Whether what a socket stands for has ceased to exist. */
type IsOver = () => boolean;

/** An address in 127.0.0.0/8. With port 0 the kernel chooses. */
export interface LoopbackPlace {
  readonly address: `127.${string}`;
  readonly port: number;
}

export const anyPort: LoopbackPlace = { address: loopback, port: 0 };

export const never: IsOver = () => false;

const checkEveryMs = 50;

/** A socket that is sending its FIN cannot be reset. */
function reset(socket: Socket): void {
  if (socket.writableEnded) socket.destroy();
  else socket.resetAndDestroy();
}

export class Sockets {
  #isStopped = false;
  readonly #open = new Set<{ readonly isOver: IsOver; readonly close: () => void }>();
  readonly #timer = setInterval(() => this.#closeThose(({ isOver }) => isOver()), checkEveryMs).unref();

  /** Calls `close` once: as soon as `isOver` says so, or when the data plane stops. The result cancels that. */
  when(isOver: IsOver, close: () => void): () => void {
    const entry = { isOver, close };
    if (this.#isStopped) setImmediate(close);
    else this.#open.add(entry);
    return () => this.#open.delete(entry);
  }

  /** Resets a connection as soon as `isOver` says so. */
  hold(socket: Socket, isOver: IsOver): Socket {
    const cancel = this.when(isOver, () => reset(socket));
    return socket.on("error", () => socket.destroy()).on("close", cancel);
  }

  /** Gives the port. The server and its connections last until `isOver`. */
  async listen(
    onConnection: (socket: Socket) => void | Promise<void>,
    isOver: IsOver,
    at: LoopbackPlace = anyPort,
  ): Promise<number> {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, async (socket) => {
      try {
        await onConnection(this.hold(socket, isOver));
      } catch {
        reset(socket);
      }
    });
    await once(server.listen(at.port, at.address), "listening");
    this.when(isOver, () => server.close());
    const address = server.address();
    return typeof address === "object" && address ? address.port : 0;
  }

  async connect(port: number, isOver: IsOver): Promise<Socket> {
    const socket = connect({ host: loopback, port, allowHalfOpen: true, noDelay: true });
    await once(socket, "connect");
    return this.hold(socket, isOver);
  }

  async bind(isOver: IsOver, at: LoopbackPlace = anyPort): Promise<UdpSocket> {
    // A datagram that cannot be delivered is lost, as on a network.
    const socket = createSocket("udp4").on("error", () => {});
    await once(socket.bind(at.port, at.address), "listening");
    this.when(isOver, () => socket.close());
    return socket;
  }

  stop(): void {
    this.#isStopped = true;
    clearInterval(this.#timer);
    this.#closeThose(() => true);
  }

  #closeThose(isDue: (entry: { readonly isOver: IsOver }) => boolean): void {
    for (const entry of [...this.#open].filter(isDue)) {
      this.#open.delete(entry);
      entry.close();
    }
  }
}

/** Passes bytes both ways. An orderly end is passed on as such, and any other ends both at once. */
export function join(one: Duplex, other: Duplex): void {
  const pass = (from: Duplex, to: Duplex): void => {
    const abort = (): void => void (from.readableEnded ? to.end() : to.destroy());
    if (from.destroyed) abort();
    from.on("error", () => to.destroy()).on("close", abort);
    from.pipe(to);
  };
  pass(one, other);
  pass(other, one);
}

/** Plays the server's part of a handshake. */
export function acceptTls(socket: Socket, options: TlsOptions): Promise<TLSSocket> {
  return new Promise((resolve, reject) => {
    createTlsServer(options, (secure) => resolve(secure.on("error", () => secure.destroy())))
      .on("tlsClientError", reject)
      .emit("connection", socket);
  });
}
