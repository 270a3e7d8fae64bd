// Karpenter with its kwok provider, which calls no cloud: it creates a Node for each NodeClaim, once the boot time is over.
import { createWriteStream, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loopback, reservePort } from "../../../sandbox/host/ports.ts";
import { GuardedProcess } from "../../../sandbox/host/process.ts";
import type { Teardown } from "../../../sandbox/host/teardown.ts";
import { waitUntilServing } from "../../../sandbox/host/wait.ts";
import type { Sandbox } from "../../../sandbox/index.ts";
import { applyManifests } from "../../../sandbox/manifests.ts";
import { defineResource, nodes } from "../../../src/api/resources.ts";
import type { KubeObject, Manifest } from "../../../src/api/wire.ts";
import { minutes, seconds } from "../../../src/common/clock.ts";
import { UserError } from "../../../src/common/errors.ts";
import type { Watches } from "../../../src/kube/watches.ts";
import { isLoopbackOnly, whyLoopbackOnly } from "../../support/loopback-only.ts";
import { get } from "../../support/programs.ts";
import { peerClock } from "../../support/upstream-clock.ts";
import { type PricedType, timings } from "../inputs.ts";
import type { Meter } from "../meter.ts";
import { notReadyTaint } from "../node-groups.ts";
import type { RunOptions } from "../sides.ts";
import type { Autoscaler } from "./stillness.ts";

const typeLabel = "node.kubernetes.io/instance-type";
const nodeClaims = defineResource<KubeObject & { status?: { providerID?: string } }>({
  apiVersion: "karpenter.sh/v1",
  kind: "NodeClaim",
  plural: "nodeclaims",
  namespaced: false,
});

const onDemand = { key: "karpenter.sh/capacity-type", operator: "In", values: ["on-demand"] };

export const consolidateAfterSeconds = 300;

/** The provider takes 100m and 10 MiB off each type's resources. */
function describeType({ name, allocatable, hourly }: PricedType, zone: string): object {
  const Requirements = [onDemand, { key: "topology.kubernetes.io/zone", operator: "In", values: [zone] }];
  const { cpuMilli, memoryMiB, pods } = allocatable;
  const resources = { cpu: `${cpuMilli + 100}m`, memory: `${memoryMiB + 10}Mi`, pods: `${pods}` };
  return {
    name,
    architecture: "amd64",
    operatingSystems: ["linux"],
    resources,
    offerings: [{ Price: hourly, Requirements }],
  };
}

/** `consolidateAfter` counts from a stored time of day, which a faster clock leaves as it is. So it is divided here. */
function poolManifests(isBalanced: boolean, speed: number): (Manifest & { spec: object })[] {
  const nodeClassRef = { group: "karpenter.kwok.sh", kind: "KWOKNodeClass", name: "default" };
  const metadata = { name: "default" };
  const balanced = { consolidationPolicy: "Balanced", consolidateAfter: `${consolidateAfterSeconds / speed}s` };
  // Without this it asks for Spot when it replaces a node, and the provider then finds no offering.
  const template = { spec: { nodeClassRef, requirements: [onDemand], startupTaints: [notReadyTaint] } };
  return [
    {
      apiVersion: "karpenter.kwok.sh/v1alpha1",
      kind: nodeClassRef.kind,
      metadata,
      spec: { nodeRegistrationDelay: `${timings.boot}s` },
    },
    {
      apiVersion: "karpenter.sh/v1",
      kind: "NodePool",
      metadata,
      spec: { template, disruption: isBalanced ? balanced : undefined },
    },
  ];
}

/** Bills each NodeClaim from its launch until it or its Node is gone, and gives each Node a simulated kubelet. */
export function followKarpenter(
  { aws, network, kube }: Sandbox,
  watches: Watches,
  meter: Meter,
  types: readonly PricedType[],
): void {
  const claims = watches.cache(nodeClaims, {
    trim: ({ metadata, status }) =>
      status?.providerID
        ? { node: status.providerID.replace("kwok://", ""), type: metadata.labels?.[typeLabel] ?? "" }
        : undefined,
  });
  const ended = new Set<string>();
  claims.onChange((now, before) => {
    if (now && !before) meter.launched(now.node, now.type);
    if (now || !before) return;
    ended.add(before.node);
    meter.terminated(before.node, before.node);
  });
  const instances = new Map<string, string>();
  watches.cache(nodes, { trim: ({ metadata }) => metadata.labels?.[typeLabel] }).onChange((type, before, name) => {
    const { allocatable } = types.find((each) => each.name === type) ?? {};
    if (!allocatable) {
      meter.terminated(name, name);
      const id = instances.get(name);
      if (id) aws.ec2.terminateInstance(id);
    } else if (ended.has(name)) {
      // The provider creates the Node even when its NodeClaim was deleted during the boot.
      return kube.delete(nodes, { name });
    } else if (!before) {
      const capacity = {
        cpu: `${allocatable.cpuMilli}m`,
        memory: `${allocatable.memoryMiB}Mi`,
        pods: `${allocatable.pods}`,
      };
      const subnetId = network.privateSubnets[0]?.id ?? "";
      instances.set(name, aws.ec2.launchInstance({ subnetId, type, bootMs: 0, node: { adopts: name, capacity } }).id);
    }
    return undefined;
  });
}

export async function startKarpenter(
  sandbox: Sandbox,
  binary: string,
  options: RunOptions,
  teardown: Teardown,
): Promise<Autoscaler> {
  if (!isLoopbackOnly()) throw new UserError(`${whyLoopbackOnly} This process can see others.`);
  const { cluster, network, kube, timeScale } = sandbox;
  const typesFile = join(cluster.dir, "instance-types.json");
  const zone = network.privateSubnets[0]?.zone ?? "";
  writeFileSync(typesFile, JSON.stringify(options.types.map((type) => describeType(type, zone))));
  await applyManifests(kube, poolManifests(options.side.isBalanced, timeScale.speed));

  const [metricsPort, healthPort] = [await reservePort(teardown), await reservePort(teardown)];
  const args = [
    `--instance-types-file-path=${typesFile}`,
    `--metrics-port=${metricsPort}`,
    `--health-probe-port=${healthPort}`,
    "--disable-leader-election=true",
    ...options.flags,
  ];
  const log = createWriteStream(join(cluster.dir, "logs", "karpenter.log")).on("error", () => {});
  teardown.add(() => log.end());
  const errors: string[] = [];
  const clock = peerClock(sandbox, binary);
  const onLine = (line: string): void => {
    log.write(`${line}\n`);
    clock.read(line);
    if (line.includes('"level":"ERROR"')) errors.push(line);
  };
  const child = new GuardedProcess(binary, args, { env: { ...sandbox.env, ...clock.env }, onLine });
  teardown.add(() => child.kill());
  await waitUntilServing(
    "Karpenter",
    child,
    async () => (await get(`${loopback}:${healthPort}/readyz`)).ok,
    options.signal,
  );
  clock.check();
  const metrics = async (): Promise<string> => (await get(`${loopback}:${metricsPort}/metrics`)).text();
  return {
    ...{ process: child, errors, metrics, stop: () => child.kill() },
    // It searches an unchanged cluster every five minutes, and not when a node has been left alone for long enough.
    longestWaitMs: minutes(5) + seconds(options.side.isBalanced ? consolidateAfterSeconds : 0),
    iterations: /^karpenter_voluntary_disruption_decision_evaluation_duration_seconds_count.*"single".* (\S+)$/gm,
    timeouts: /^karpenter_voluntary_disruption_consolidation_timeouts_total.* (\S+)$/gm,
  };
}
