// Carries the check of a write from the SDK's middleware to the connection that is opened for it.
import type { Agent } from "node:http";
import { checkOnConnect } from "../common/sockets.ts";

/** By a request's headers, the one object that both ends see. */
const checks = new WeakMap<object, () => void>();

/** `check` throws to stop the request. It runs now, and again if the request has to wait for a connection. */
export function fence(request: unknown, check: () => void): void {
  check();
  const headers = request instanceof Object && "headers" in request ? request.headers : undefined;
  if (headers instanceof Object) checks.set(headers, check);
}

export function withWriteFence<T extends Agent>(agent: T): T {
  const connect = agent.createConnection.bind(agent);
  agent.createConnection = (options, callback) => {
    const check = options.headers && checks.get(options.headers);
    if (!check) return connect(options, callback);
    // An agent for a proxy hands over its socket later, with the tunnel open.
    const direct = connect(options, (error, tunnel) => {
      if (direct || error) return callback?.(error, tunnel);
      try {
        check();
      } catch (refusal) {
        tunnel.destroy();
        return callback?.(refusal instanceof Error ? refusal : new Error(String(refusal)), tunnel);
      }
      checkOnConnect(tunnel, check);
      callback?.(null, tunnel);
    });
    if (direct) checkOnConnect(direct, check);
    return direct;
  };
  return agent;
}
