// The listeners of a network load balancer.
import type { Socket as UdpSocket } from "node:dgram";
import { TLSSocket } from "node:tls";
import type { Route } from "../aws/index.ts";
import type { World } from "../aws/world.ts";
import { loopback } from "../host/ports.ts";
import { type Connection, connectToTarget, type ListenerDeps } from "./connection.ts";
import type { Frontend } from "./router.ts";
import { acceptTls, join } from "./sockets.ts";

const alpnProtocols: Readonly<Record<string, string[]>> = {
  HTTP1Only: ["http/1.1", "http/1.0"],
  HTTP2Only: ["h2"],
  HTTP2Optional: ["http/1.1", "http/1.0", "h2"],
  HTTP2Preferred: ["h2", "http/1.1", "http/1.0"],
};

/** AWS's idle timeout for a UDP flow. */
const flowIdleMs = 120_000;

export async function serveNlb(
  deps: ListenerDeps,
  { socket, frontend, node }: Connection,
  route: Route,
): Promise<void> {
  const { listener } = route;
  const ALPNProtocols = alpnProtocols[listener.alpnPolicy ?? ""];
  const client =
    listener.protocol === "TLS"
      ? await acceptTls(socket, { ...(await deps.certificates.tlsOptionsFor(listener, socket)), ALPNProtocols })
      : socket;
  const alpn = (client instanceof TLSSocket && client.alpnProtocol) || undefined;
  join(client, await connectToTarget(deps, deps.router.choose(frontend, node, route), alpn));
}

/** Each client port is a flow, and keeps its target. A datagram that has nowhere to go is dropped. */
export function relayUdp(deps: ListenerDeps, world: World, frontend: Frontend, outer: UdpSocket): void {
  const { router, sockets } = deps;
  const flows = new Map<number, Promise<(data: Buffer) => void>>();

  const openFlow = async (clientPort: number): Promise<(data: Buffer) => void> => {
    const node = router.anyNode();
    const target = router.choose(frontend, node, router.accept(frontend, node));
    const port = await deps.portOf(target);
    let usedAt = world.now();
    const isOver = (): boolean =>
      world.now() - usedAt > flowIdleMs || router.isClosed(frontend) || router.endsConnections(target);
    const inner = await sockets.bind(isOver);
    sockets.when(isOver, () => flows.delete(clientPort));
    inner.on("message", (reply) => outer.send(reply, clientPort, loopback));
    return (data) => {
      usedAt = world.now();
      inner.send(data, port, loopback);
    };
  };

  outer.on("message", (data, { port }) => {
    const flow = flows.get(port) ?? openFlow(port);
    flows.set(port, flow);
    flow.then((send) => send(data)).catch(() => flows.delete(port));
  });
}
