// The part of the `ws` package that simulated pods use. It ships no types.
declare module "ws" {
  import type { EventEmitter } from "node:events";
  import type { Server } from "node:http";

  export class WebSocket extends EventEmitter {
    send(data: string): void;
  }

  export class WebSocketServer {
    constructor(options: { server: Server });
    on(event: "connection", listener: (socket: WebSocket) => void): this;
  }
}
