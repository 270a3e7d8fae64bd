// A DNS server that knows the active load balancers' hostnames, and no other name. It asks no other server.
import type { SimulatedAws } from "../aws/index.ts";
import type { Frontends } from "./frontends.ts";
import { Undeliverable } from "./router.ts";
import { type LoopbackPlace, never, type Sockets } from "./sockets.ts";

type Address = LoopbackPlace["address"];

const headerLength = 12;
const typeA = 1;

interface Question {
  readonly name: string;
  readonly type: number;
  /** The query, up to the end of its first question. */
  readonly bytes: Buffer;
}

function questionOf(query: Buffer): Question {
  const labels: string[] = [];
  let at = headerLength;
  for (let length = query.readUInt8(at++); length > 0; length = query.readUInt8(at++)) {
    labels.push(query.toString("latin1", at, at + length));
    at += length;
  }
  return { name: labels.join(".").toLowerCase(), type: query.readUInt16BE(at), bytes: query.subarray(0, at + 4) };
}

/** As RFC 1035 lays it out. Without an address it says that there is no such name. */
function replyTo({ type, bytes }: Question, address: Address | undefined): Buffer {
  const sameName = [0xc0, headerLength];
  const uncachedA = [0, typeA, 0, 1, 0, 0, 0, 0, 0, 4];
  const record = address && type === typeA ? [...sameName, ...uncachedA, ...address.split(".").map(Number)] : [];
  const flags = [0x85, address ? 0x80 : 0x83];
  const counts = [0, 1, 0, record.length > 0 ? 1 : 0, 0, 0, 0, 0];
  return Buffer.from([...bytes.subarray(0, 2), ...flags, ...counts, ...bytes.subarray(headerLength), ...record]);
}

/** Gives the server's port. A load balancer's ports are open by the time that a client learns its address. */
export async function serveNames({ elb }: SimulatedAws, sockets: Sockets, frontends: Frontends): Promise<number> {
  const addresses = new Map<string, Address>();

  const resolve = async (hostname: string): Promise<Address | undefined> => {
    const balancer = elb.loadBalancerNamed(hostname);
    if (balancer?.dnsName.toLowerCase() !== hostname || elb.world.now() < balancer.activeAt) return undefined;
    const serial = addresses.size + 1;
    const address = addresses.get(balancer.arn) ?? `127.1.${serial >> 8}.${serial & 255}`;
    addresses.set(balancer.arn, address);
    for (const { port } of elb.listenersOf(balancer.arn)) {
      for (const transport of ["tcp", "udp"] as const) {
        await frontends.openAt(address, frontends.describe({ hostname, port, transport })).catch((error: unknown) => {
          if (!(error instanceof Undeliverable)) throw error;
        });
      }
    }
    return address;
  };

  const server = await sockets.bind(never);
  server.on("message", async (query, client) => {
    try {
      const question = questionOf(query);
      server.send(replyTo(question, await resolve(question.name)), client.port, client.address);
    } catch {
      // What is no query gets no reply, and neither does a load balancer whose ports cannot be opened.
    }
  });
  return server.address().port;
}
