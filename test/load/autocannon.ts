// The load generator, and the DNS cache of its clients.
import { once } from "node:events";
import { realpathSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { connect } from "node:net";
import { type InstallOptions, installOnce } from "../../sandbox/binaries/install.ts";
import { endToEnd, forwardHttp1, respondWithFailure } from "../../sandbox/dataplane/forward.ts";
import type { DataPlane } from "../../sandbox/dataplane/index.ts";
import { loopback } from "../../sandbox/host/ports.ts";
import { runProgram } from "../../sandbox/host/process.ts";

const version = "9.0.0";

export interface Tally {
  readonly requests: number;
  readonly errors: number;
}

export function installAutocannon(): Promise<string> {
  const options: InstallOptions = { env: process.env, onProgress: console.error };
  const args = ["install", "--global", "--ignore-scripts", "--no-audit", "--no-fund", `autocannon@${version}`];
  const npm = { name: "npm", install: (prefix: string) => runProgram("npm", [...args, "--prefix", prefix], options) };
  const bundle = {
    name: `autocannon-${version}`,
    programs: ["autocannon"],
    installers: [npm],
    remedy: "Check that npm can reach its registry, and try again.",
  };
  return installOnce("autocannon", bundle, options);
}

/**
 * Two clients that send one request after another, each on a new connection to whatever `hostname` gives then.
 * Pods take half a second to answer. The result ends the load.
 */
export async function startLoad(plane: DataPlane, hostname: () => string): Promise<() => Promise<Tally>> {
  // autocannon knows one address, so this server looks the hostname up for it. Any failure becomes a 502.
  const resolver = createServer((request, response) => {
    const head = { method: request.method, path: request.url, headers: endToEnd(request.headers) };
    plane
      .portOf({ hostname: hostname(), port: 80 })
      .then((port) => forwardHttp1(request, response, head, connect({ host: loopback, port })))
      .catch((error: unknown) => respondWithFailure(response, error));
  });
  await once(resolver.listen(0, loopback), "listening");
  const autocannon = createRequire(import.meta.url)(realpathSync(await installAutocannon()));
  const url = `http://${loopback}:${resolver.address().port}/?seconds=0.5`;
  const load = autocannon({ url, connections: 2, connectionRate: 50, duration: 3600 });
  await once(load, "response");
  return async () => {
    load.stop();
    const { "2xx": answered, non2xx, errors } = await load;
    resolver.close();
    return { requests: answered + non2xx + errors, errors: non2xx + errors };
  };
}
