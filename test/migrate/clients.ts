// What users do while a migration runs.
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { DataPlane } from "../../sandbox/dataplane/index.ts";
import { loopback } from "../../sandbox/host/ports.ts";
import { deployments, ingresses, pods, services } from "../../src/api/resources.ts";
import { messageOf } from "../../src/common/errors.ts";
import type { Space, World } from "../support/world.ts";

export interface Tally {
  readonly tried: number;
  readonly failures: readonly string[];
}

/** Repeats `attempt` until the result is called. */
function repeat(pauseMs: number, attempt: () => Promise<unknown>): () => Promise<Tally> {
  const failures: string[] = [];
  let [tried, isOver] = [0, false];
  const loop = (async () => {
    for (; !isOver; await sleep(pauseMs)) {
      tried++;
      await attempt().catch((error) => failures.push(`${new Date().toISOString()} ${messageOf(error)}`));
    }
  })();
  return async () => {
    isOver = true;
    await loop;
    return { tried, failures };
  };
}

export async function fetchFrom(plane: DataPlane, hostname: string): Promise<void> {
  const port = await plane.portOf({ hostname, port: 80 });
  const status = await new Promise((resolve, reject) => {
    get({ host: loopback, port, agent: false }, (response) => {
      response.on("error", reject).on("end", () => resolve(response.statusCode));
      response.resume();
    }).on("error", reject);
  });
  if (status !== 200) throw new Error(`${hostname} answered ${status}`);
}

/** Real HTTP requests, each on a new connection, to each load balancer in turn. */
export function sendRequests(plane: DataPlane, hostnames: readonly string[]) {
  let sent = 0;
  return repeat(25, () => fetchFrom(plane, hostnames[sent++ % hostnames.length]));
}

/** Dry runs of a pod, a Service and an edit of an Ingress. Each passes a webhook of upstream's that fails closed. */
export function askAdmission({ kube }: World, { name: namespace }: Space) {
  const metadata = { namespace, name: "probe", labels: { app: "web" } };
  const options = { dryRun: true };
  return repeat(200, async () => {
    await kube.create(pods, { metadata, spec: { containers: [{ name: "web", image: "web" }] } }, options);
    await kube.create(services, { metadata, spec: { type: "LoadBalancer", ports: [{ port: 80 }] } }, options);
    await kube.patch(ingresses, { namespace, name: "web" }, { metadata: { labels: { probe: "true" } } }, options);
  });
}

export async function isRolledOut(space: Space): Promise<boolean> {
  const { metadata, spec, status } = await space.get(deployments, "web");
  const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
  return status.observedGeneration === metadata.generation && counts.every((count) => count === spec.replicas);
}

/** One rollout after another, so that pods wait at their gates whenever the controller changes. */
export function keepRollingOut(space: Space) {
  return repeat(4000, async () => {
    if (!(await isRolledOut(space))) return;
    await space.patch(deployments, "web", { spec: { template: { metadata: { labels: { at: `${Date.now()}` } } } } });
  });
}
