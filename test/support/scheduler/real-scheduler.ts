import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { findBinary } from "../../../sandbox/binaries/index.ts";
import type { ControlPlane } from "../../../sandbox/cluster/index.ts";
import { GuardedProcess } from "../../../sandbox/host/process.ts";
import { pods } from "../../../src/api/resources.ts";
import type { KubeClient } from "../../../src/kube/client.ts";

/** An extender is shown exactly the nodes that passed every filter. This one notes them and refuses them all. */
async function startExtender() {
  const feasible = new Map<string, string[]>();
  const server = createServer(async (request, response) => {
    const { Pod, NodeNames } = await json(request);
    feasible.set(Pod.metadata.name, NodeNames);
    response.end(JSON.stringify({ NodeNames: [] }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { feasible, server };
}

const configuration = (kubeconfig: string, port: number) => ({
  apiVersion: "kubescheduler.config.k8s.io/v1",
  kind: "KubeSchedulerConfiguration",
  clientConnection: { kubeconfig, qps: 2000, burst: 4000 },
  leaderElection: { leaderElect: false },
  percentageOfNodesToScore: 100,
  profiles: [{ schedulerName: "default-scheduler", plugins: { postFilter: { disabled: [{ name: "*" }] } } }],
  extenders: [
    { urlPrefix: `http://127.0.0.1:${port}`, filterVerb: "filter", nodeCacheCapable: true, httpTimeout: "60s" },
  ],
});

/**
 * The nodes on which kube-scheduler would put each pending pod, and its own words for the others.
 * It is started afresh, so that it has read the whole cluster before it schedules.
 */
export async function askScheduler(cluster: ControlPlane, kube: KubeClient) {
  const { feasible, server } = await startExtender();
  const file = join(cluster.dir, "scheduler.json");
  await writeFile(file, JSON.stringify(configuration(cluster.kubeconfig, server.address().port)));
  const env = { PATH: process.env.PATH, AWS_EC2_METADATA_DISABLED: "true" };
  const scheduler = new GuardedProcess(await findBinary("kube-scheduler"), [`--config=${file}`, "--secure-port=0"], {
    env,
  });
  try {
    for (const deadline = Date.now() + 120_000; scheduler.running && Date.now() < deadline; await sleep(100)) {
      const pending = await kube.list(pods, { fieldSelector: "spec.nodeName=" });
      const answers = pending.map(({ metadata: { name }, status }) => ({
        name,
        nodes: feasible.get(name) ?? [],
        message: status?.conditions?.find(({ type }) => type === "PodScheduled")?.message,
      }));
      if (answers.every(({ message }) => message !== undefined)) return new Map(answers.map((one) => [one.name, one]));
    }
    throw new Error(`kube-scheduler did not try every pod:\n${scheduler.lastOutput}`);
  } finally {
    await scheduler.kill();
    server.closeAllConnections();
    server.close();
  }
}
