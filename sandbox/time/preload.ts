// Puts the controller on the sandbox's clock, from outside: `node --import URL?speed=…&origin=… dist/ballast.js`.
// It is bundled with the controller, so that both share these modules. Leases and network timeouts stay in real time.

import { systemClock } from "../../src/common/clock.ts";
import { type ApiRequest, Transport } from "../../src/kube/transport.ts";
import { scaledClock } from "./scaled-clock.ts";
import { toSimulatedTime } from "./timestamps.ts";

const { searchParams } = new URL(import.meta.url);
const scale = { speed: Number(searchParams.get("speed")), origin: Number(searchParams.get("origin")) };
Object.assign(systemClock, scaledClock(scale));

const { json, jsonLines } = Transport.prototype;
Transport.prototype.json = async function <T>(this: Transport, request: ApiRequest): Promise<T> {
  return toSimulatedTime(await (json<T>).call(this, request), request.path, scale);
};
Transport.prototype.jsonLines = async function* <T>(
  this: Transport,
  request: ApiRequest,
  onOpen: () => void,
): AsyncGenerator<T> {
  for await (const line of (jsonLines<T>).call(this, request, onOpen)) yield toSimulatedTime(line, request.path, scale);
};
