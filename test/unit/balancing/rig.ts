// The real reconciler, on the simulated AWS and a cluster in memory. No pods run, so target health is made up.
import { isDeepStrictEqual } from "node:util";
import { DescribeTargetHealthCommand } from "@aws-sdk/client-elastic-load-balancing-v2";
import { Registry } from "prom-client";
import { type SimulatedAws, startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { gatewayApiKinds } from "../../../sandbox/gateway-api.ts";
import { createNetwork } from "../../../sandbox/network.ts";
import { targetGroupBindings, trimBinding } from "../../../src/api/binding.ts";
import * as configurations from "../../../src/api/gateway-configuration.ts";
import { connectAws } from "../../../src/aws/connect.ts";
import type { DiffInput } from "../../../src/balancing/diff/input.ts";
import type { Step } from "../../../src/balancing/diff/step.ts";
import type { ServiceObject } from "../../../src/balancing/model/objects.ts";
import { type StackId, stackKey } from "../../../src/balancing/model/stack-id.ts";
import { isAllValid } from "../../../src/balancing/model/translation.ts";
import type { IngressObject } from "../../../src/balancing/sources/index.ts";
import { watchSources } from "../../../src/balancing/stacks/caches.ts";
import { previewStack } from "../../../src/balancing/stacks/decide/preview.ts";
import { indexByStack } from "../../../src/balancing/stacks/deps.ts";
import { expectedBindings } from "../../../src/balancing/stacks/expected-bindings.ts";
import { StackMetrics } from "../../../src/balancing/stacks/metrics.ts";
import { StackObjects } from "../../../src/balancing/stacks/objects.ts";
import { observeAndPlan, previewState } from "../../../src/balancing/stacks/observe-and-plan.ts";
import { StackReader } from "../../../src/balancing/stacks/reader.ts";
import { Reconciler } from "../../../src/balancing/stacks/reconciler.ts";
import { StatusWriter } from "../../../src/balancing/stacks/status.ts";
import { StepExecutor } from "../../../src/balancing/stacks/step-executor.ts";
import { Executor } from "../../../src/changes/executor.ts";
import { describeProblem } from "../../../src/changes/problem.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { Timers } from "../../../src/common/timers.ts";
import { capturedLog } from "../../support/log.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { service, settingsWith } from "../../support/sources.ts";
import { MemoryCluster } from "./memory-cluster.ts";

export type Objects = readonly IngressObject[] | ServiceObject | { manifests: readonly object[] };

const usualFlags = { "replacement-overlap": "0s", "min-target-group-drain-time": "0s", "max-deletion-burst": "0" };
const gatewayClasses = { alb: "gateway.k8s.aws/alb", nlb: "gateway.k8s.aws/nlb", ballast: "ballast/gateway" };
const configurationKinds = Object.values(configurations).filter((one) => typeof one === "object");
const mostReconciles = 12;
const longWaitMs = 120_000;

/** Every group that `isHealthy` accepts has a healthy target. A group of load balancers keeps its real ones. */
function withHealth(clients, simulated: SimulatedAws, isHealthy: (arn: string) => boolean) {
  async function send(command) {
    if (!(command instanceof DescribeTargetHealthCommand)) return clients.elb.send(command);
    const arn = command.input.TargetGroupArn;
    const TargetHealth = { State: isHealthy(arn) ? "healthy" : "initial" };
    if (simulated.elb.targetGroups.get(arn)?.targetType !== "alb")
      return { TargetHealthDescriptions: [{ TargetHealth }] };
    const { TargetHealthDescriptions: real } = await clients.elb.send(command);
    const present = real.filter((one) => one.TargetHealth.State !== "draining");
    return { TargetHealthDescriptions: present.map((one) => ({ ...one, TargetHealth })) };
  }
  const own = { elb: { send }, make: clients.make.bind(clients) };
  return new Proxy(clients, { get: (target, name) => own[name] ?? target[name] });
}

export async function startRig() {
  const timings = { loadBalancerProvisionMs: 0, interfaceLingerMs: 0, targetDrainMs: 0, capacityReservationMs: 0 };
  const simulated: SimulatedAws = await startSimulatedAws({ timings });
  const network = createNetwork(simulated.ec2, "demo", true);
  const { credentials, region, endpoint } = simulated.clientConfig("ballast");
  const services = ["EC2", "Elastic Load Balancing v2", "ACM", "Route 53", "WAFV2", "Shield", "Service Quotas"];
  const aws = await connectAws({
    clock: systemClock,
    metrics: new Registry(),
    region,
    credentials,
    endpoints: Object.fromEntries(services.map((service) => [service, endpoint])),
    rateLimits: services.map((service) => ({ service, operations: /./, perSecond: 1e6, burst: 1e6 })),
  });
  const [clock, cluster] = [new ManualClock(), new MemoryCluster()];
  let isHealthy = (_arn: string) => true;
  const reads = withHealth(aws.reads, simulated, (arn) => isHealthy(arn));

  function put({ kind, namespace, name, uid, annotations, spec: trimmed, isDeleting, tlsSecrets }) {
    const tls = tlsSecrets?.length && trimmed.tls.map((one, index) => ({ ...one, secretName: tlsSecrets[index] }));
    const spec = tls ? { ...trimmed, tls } : trimmed;
    const before = cluster.get(kind, { namespace, name });
    const deletionTimestamp = isDeleting ? "2030-01-01T00:00:00Z" : undefined;
    const metadata = { ...before?.metadata, namespace, name, uid, annotations, deletionTimestamp };
    cluster.put({ kind, metadata, spec, status: before?.status });
  }

  /** As `kubectl apply` would. The namespace is `shop` unless the manifest names one. */
  function applyManifest({ metadata, ...manifest }) {
    const namespace = ["GatewayClass", "Namespace"].includes(manifest.kind)
      ? undefined
      : (metadata.namespace ?? "shop");
    const before = cluster.get(manifest.kind, { namespace, name: metadata.name });
    const isEdited = !isDeepStrictEqual(before?.spec, manifest.spec);
    const generation = (before?.metadata.generation ?? 0) + Number(isEdited);
    const creationTimestamp = new Date(Date.UTC(2020, 0, 1, 0, 0, cluster.version)).toISOString();
    const kept = { creationTimestamp, ...before?.metadata, generation };
    return cluster.put({ status: before?.status, ...manifest, metadata: { ...kept, ...metadata, namespace } });
  }

  /** As `kubectl delete` would: an object with finalizers stays until they are removed. */
  function deleteObject(kind: string, name: string, namespace = kind === "GatewayClass" ? undefined : "shop") {
    const object = cluster.get(kind, { namespace, name });
    cluster.put({ ...object, metadata: { ...object.metadata, deletionTimestamp: "2030-01-01T00:00:00Z" } });
  }

  /** A list of Ingresses replaces all that there are. Manifests are applied beside what there is. */
  function setObjects(objects: Objects) {
    if ("manifests" in objects) return objects.manifests.forEach(applyManifest);
    if ("kind" in objects) return put(objects);
    for (const { kind, metadata, spec } of cluster.all("Ingress")) {
      if (!objects.some(({ name }) => name === metadata.name)) put({ kind, ...metadata, spec, isDeleting: true });
    }
    for (const object of objects) put(object);
  }

  cluster.put({ kind: "IngressClass", metadata: { name: "alb" }, spec: { controller: "ingress.k8s.aws/alb" } });
  for (const kind of [...gatewayApiKinds, ...configurationKinds]) cluster.define(kind);
  for (const [name, controllerName] of Object.entries(gatewayClasses))
    applyManifest({ kind: "GatewayClass", metadata: { name }, spec: { controllerName } });
  for (const name of ["web", "api"]) put(service(name));
  for (const name of ["login", "blue", "green"]) {
    const data = { clientID: btoa("client"), clientSecret: btoa(`secret of ${name}`) };
    cluster.put({ kind: "Secret", metadata: { namespace: "shop", name }, data });
  }

  /** A new process, which knows only what is stored. It dies after `crashAfter` steps, with the last one's answer lost. */
  function start({
    flags = {},
    gates = {},
    clusterName = "demo",
    dryRun = false,
    paused = false,
    crashAfter = Number.POSITIVE_INFINITY,
  } = {}) {
    const settings = settingsWith({ ...usualFlags, ...flags }, gates, clusterName);
    const [life, watches, metrics, logs] = [new AbortController(), cluster.watches(), new Registry(), capturedLog()];
    const mayWrite = () => !dryRun && !life.signal.aborted;
    const kube = cluster.client(mayWrite);
    const { log } = logs;
    const options = (name: string) => name === "paused" && paused;
    const context = { clock, log, watches, namespace: "kube-system", aws: { reads, region }, options };
    const objects = new StackObjects(watchSources(watches, settings), settings);
    const bindings = watches.cache(targetGroupBindings, { trim: trimBinding });
    const bindingsByStack = indexByStack(bindings);
    const reader = new StackReader(
      { context, settings, vpcId: network.vpc.id, objects, bindings, bindingsByStack },
      kube,
    );
    const problems = new Map();
    const events = [];
    const record = (_subject, reason, message) => events.push({ reason, message });
    const reporter = { report: (scope, all) => problems.set(scope, all), note: record, warn: record };
    const journal = [];
    const executor = new Executor({
      aws,
      log,
      metrics,
      mayWrite,
      journal: { record: (...entry) => journal.push(entry) },
    });
    const leader = { signal: life.signal, dryRun, kube, executor, reporter };
    const steps: Step[] = [];
    class Recording extends StepExecutor {
      override async perform(step, attribution) {
        const made = await super.perform(step, attribution);
        if (steps.push(step) >= crashAfter) life.abort();
        life.signal.throwIfAborted();
        return made;
      }
    }
    const deps = { reader, leader, stepExecutor: new Recording(reader, leader) };
    let waits = [];
    class Noting extends StatusWriter {
      override write(key, input) {
        waits = [...(input.plan?.waits ?? []), ...input.outcome.waits];
        return super.write(key, input);
      }
    }
    const reconciler = new Reconciler(deps, new Noting(reader, leader, []), new StackMetrics(metrics, bindings));
    return {
      reader,
      objects,
      leader,
      problems,
      logs,
      events,
      journal,
      signal: life.signal,
      async reconcile(stack: StackId) {
        const earlier = steps.length;
        const result = await reconciler.reconcile(stackKey(stack), "normal");
        return {
          ...result,
          waits,
          steps: steps.slice(earlier),
          problems: problems.get(`stack ${stackKey(stack)}`) ?? [],
        };
      },
      expectedBindings: expectedBindings(objects, bindings, settings),
      async plan(stack: StackId) {
        await reader.records.ready();
        return observeAndPlan(reader, { stack, aws: reads, timers: new Timers({}, clock.now()) }, previewState);
      },
    };
  }

  function diffInputOf({ snapshot: { desiredState, translation }, problems }): DiffInput {
    if (!desiredState || !isAllValid(translation))
      throw new Error(`Not all of the stack is valid: ${problems.map(describeProblem).join(" ")}`);
    return {
      ...desiredState.diffInput,
      statusReads: { ...desiredState.diffInput.statusReads, targets: () => ({ healthy: 1, draining: 0 }) },
    };
  }

  function planFor(stack: StackId, objects: Objects) {
    setObjects(objects);
    return start().plan(stack);
  }

  async function reconcile(process, stack: StackId, startsCold: boolean) {
    const existing = new Set(simulated.elb.targetGroups.keys());
    isHealthy = (arn) => !startsCold || existing.has(arn);
    const result = await process.reconcile(stack);
    isHealthy = () => true;
    if (result.error) throw new Error(result.problems.map(describeProblem).join(" "));
    if (result.steps.length === 0 && result.againInMs) await clock.advance(longWaitMs);
    return result;
  }

  /**
   * Reconciles until a new process has nothing to do. `once` stops after the first reconcile.
   * With `startsCold`, a group is healthy only from the reconcile after the one that made it.
   */
  async function apply(stack: StackId, objects: Objects, { crashAfter, startsCold = false, once = false } = {}) {
    setObjects(objects);
    const reconciles: Step[][] = [];
    let [process, isNew] = [start({ crashAfter }), true];
    for (let count = 0; count < mostReconciles; count++) {
      const version = cluster.version;
      const { steps, againInMs } = await reconcile(process, stack, startsCold);
      if (steps.length > 0) reconciles.push(steps);
      const isQuiet = steps.length === 0 && againInMs === undefined && cluster.version === version;
      if (once || (isQuiet && isNew)) return { diffInput: diffInputOf(await process.plan(stack)), reconciles };
      isNew = isQuiet || process.signal.aborted;
      if (isNew) process = start();
    }
    const { steps, problems } = await process.reconcile(stack);
    const left = [steps.map(({ resource, differences }) => [resource, differences]), problems];
    throw new Error(`The stack does not settle: ${JSON.stringify(left)}`);
  }

  return {
    aws: simulated,
    network,
    cluster,
    reads: aws.reads,
    writers: aws.writers(() => true),
    clock,
    put,
    applyManifest,
    deleteObject,
    setHealth(accepts: (arn: string) => boolean) {
      isHealthy = accepts;
    },
    setObjects,
    start,
    apply,
    look: async (stack: StackId, objects: Objects) => diffInputOf(await planFor(stack, objects)),
    async plan(stack: StackId, objects: Objects) {
      const { steps, later } = await previewStack(await planFor(stack, objects));
      return { now: steps.filter((step) => !later.includes(step)), later };
    },
    async stop() {
      aws.close();
      await simulated.close();
    },
  };
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
