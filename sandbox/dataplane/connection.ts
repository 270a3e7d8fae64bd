import { once } from "node:events";
import type { Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import type { Certificates } from "./certificates.ts";
import type { BalancerNode, ChosenTarget, Frontend, Router } from "./router.ts";
import type { Sockets } from "./sockets.ts";

/** What the listeners of both types of load balancer work with. */
export interface ListenerDeps {
  readonly router: Router;
  readonly sockets: Sockets;
  readonly certificates: Certificates;
  /** The loopback port that stands for a target. It rejects if nothing runs there. */
  portOf(target: ChosenTarget): Promise<number>;
}

/** A client's connection to one node of a load balancer. */
export interface Connection {
  readonly socket: Socket;
  readonly frontend: Frontend;
  readonly node: BalancerNode;
}

/** `alpn` is the protocol to ask for, if the group speaks TLS. */
export async function connectToTarget(deps: ListenerDeps, target: ChosenTarget, alpn?: string): Promise<Socket> {
  const port = await deps.portOf(target);
  const socket = await deps.sockets.connect(port, () => deps.router.endsConnections(target));
  const { protocol } = target.group;
  if (protocol !== "HTTPS" && protocol !== "TLS") return socket;
  // A load balancer does not verify its targets' certificates.
  const secure = connectTls({ socket, ALPNProtocols: alpn ? [alpn] : undefined, rejectUnauthorized: false }).on(
    "error",
    () => socket.destroy(),
  );
  await once(secure, "secureConnect");
  return secure;
}
