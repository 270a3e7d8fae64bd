import { randomInt } from "node:crypto";
import { createSocket, type Socket } from "node:dgram";
import { createServer } from "node:net";
import { UserError } from "../../src/common/errors.ts";
import type { Teardown } from "./teardown.ts";

export const loopback = "127.0.0.1";

export type Transport = "tcp" | "udp";

// Below the ranges from which kernels pick ports for outgoing connections.
const lowestPort = 20_000;
const highestPort = 29_999;
const udpOffset = 10_000;
const candidatesTried = 200;

/**
 * Finds a free TCP port for another process to listen on. Until teardown we hold the UDP port of the same number,
 * which tells every other sandbox to keep off, even while that process is starting or restarting.
 */
export async function reservePort(teardown: Teardown): Promise<number> {
  for (let tried = 0; tried < candidatesTried; tried++) {
    const port = randomInt(lowestPort, highestPort + 1);
    const claim = await claimUdp(port);
    if (claim && (await isFree(port))) {
      teardown.add(() => claim.close());
      return port;
    }
    claim?.close();
  }
  throw new UserError(`No port from ${lowestPort} to ${highestPort} could be opened on ${loopback}.`);
}

/** The UDP port of a reserved number is ours, so each reservation stands for one in the range below. */
export async function reserveUdpPort(teardown: Teardown): Promise<number> {
  return (await reservePort(teardown)) - udpOffset;
}

/** Repeats `start`, which reserves new ports each time, when an unrelated program has taken one in between. */
export async function retryIfPortTaken<T>(start: () => Promise<T>, attemptsLeft = 5): Promise<T> {
  try {
    return await start();
  } catch (error) {
    const taken = error instanceof Error && /address already in use|EADDRINUSE/.test(error.message);
    if (!taken || attemptsLeft <= 1) throw error;
    return retryIfPortTaken(start, attemptsLeft - 1);
  }
}

function claimUdp(port: number): Promise<Socket | undefined> {
  return new Promise((resolve) => {
    const socket = createSocket("udp4").unref();
    socket.once("error", () => socket.close(() => resolve(undefined)));
    socket.bind({ port, address: loopback, exclusive: true }, () => resolve(socket));
  });
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once("error", () => resolve(false));
    server.listen({ port, host: loopback, exclusive: true }, () => server.close(() => resolve(true)));
  });
}
