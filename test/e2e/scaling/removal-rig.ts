import { Registry } from "prom-client";
import { nodes, podDisruptionBudgets, pods } from "../../../src/api/resources.ts";
import { Reporter } from "../../../src/changes/reporter.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { createLogger } from "../../../src/common/log.ts";
import { connect } from "../../../src/kube/client.ts";
import { Watches } from "../../../src/kube/watches.ts";
import { commonFlags } from "../../../src/runtime/flags.ts";
import { assessScaleDown } from "../../../src/scaling/down/assess.ts";
import { ScaleDownController } from "../../../src/scaling/down/controller.ts";
import { readScaleDownOptions, scaleDownFlags } from "../../../src/scaling/down/flags.ts";
import { ScaleDownMetrics } from "../../../src/scaling/down/metrics.ts";
import { watchWorkloads } from "../../../src/scaling/down/workload-caches.ts";
import { NodeDrainer } from "../../../src/scaling/drain/node-drainer.ts";
import { ClusterState, trimNode, trimPod } from "../../../src/scaling/fit/index.ts";
import { TargetGroupReader } from "../../../src/scaling/traffic/target-group-reader.ts";
import { splitCommandLine } from "../../../src/settings/command-line.ts";
import { readFlags } from "../../../src/settings/flags.ts";
import { eventually } from "../../support/eventually.ts";
import { node, pod } from "../../support/manifests.ts";

const hurried = ["--scale-down-unneeded-time=0", "--node-delete-delay-after-taint=0"];
let rigs = 0;

/**
 * Scale-down alone, against a real API server in which no scheduler, controller or kubelet runs: the test plays
 * those. Each rig has a namespace and nodes of its own. Node `home` is outside the group, and has room for all.
 */
export class Rig {
  readonly namespace = `rig-${rigs++}`;
  readonly group = { name: "main", minSize: 0, desired: 99, tags: {}, rebalances: false, members: [] };
  readonly terminated = [];
  readonly events = [];
  readonly previews = [];
  /** Pods that the caches are not told of. */
  readonly unseen = new Set();
  hold = undefined;
  lease = "kube-system/cluster-autoscaler";
  skippedMs = 0;
  beforeTermination = () => {};
  #term = new AbortController();

  static async create(cluster, onFinished) {
    const rig = new Rig();
    rig.kube = await connect({ kubeconfig: cluster.kubeconfig });
    onFinished(async () => {
      await rig.crash();
      rig.kube.close();
    });
    await rig.kube.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: rig.namespace } });
    await rig.addNode("home", { cpu: "100" });
    return rig;
  }

  #id = (name) => ({ namespace: this.namespace, name });
  nodeName = (name) => `${this.namespace}-${name}`;
  node = (name) => this.kube.get(nodes, { name: this.nodeName(name) });
  patchNode = (name, patch) => this.kube.patch(nodes, { name: this.nodeName(name) }, patch);
  pod = (name) => this.kube.get(pods, this.#id(name));
  verdict = async (name) => (await this.node(name)).metadata.annotations?.["ballast/scale-down"];
  taints = async (name) => ((await this.node(name)).spec.taints ?? []).map(({ key }) => key);
  isFenced = async (name) => (await this.taints(name)).includes("ToBeDeletedByClusterAutoscaler");
  /** As the kubelet does once the containers have stopped. */
  finish = (name) => this.kube.delete(pods, this.#id(name), { gracePeriodSeconds: 0 });

  /** The pods that have not been evicted. */
  async running() {
    const listed = await this.kube.list(pods, { namespace: this.namespace });
    return listed.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => metadata.name);
  }

  async addNode(name, options = {}) {
    const manifest = node(this.nodeName(name), { ...options, labels: { rig: this.namespace } });
    await this.kube.create(nodes, { ...manifest, metadata: { ...manifest.metadata, uid: undefined } });
    if (name !== "home")
      this.group.members.push({ instanceId: name, nodeName: this.nodeName(name), zone: "a", weight: 1, active: true });
  }

  /** Without a grace period, an evicted pod is gone at once. */
  async addPod(name, on, { grace = 0, spec = {}, ...options } = {}) {
    const whole = { terminationGracePeriodSeconds: grace, ...spec };
    const manifest = pod(name, {
      ...options,
      namespace: this.namespace,
      on: this.nodeName(on),
      spec: whole,
      metadata: { uid: undefined },
    });
    const [owner] = manifest.metadata.ownerReferences ?? [];
    if (owner?.kind === "ReplicaSet") owner.uid = await this.#replicaSet(owner.name);
    await this.kube.create(pods, manifest);
    await this.kube.patch(pods, this.#id(name), { status: manifest.status }, { subresource: "status" });
  }

  async #replicaSet(name) {
    const template = { metadata: { labels: { name } }, spec: { containers: [{ name: "main", image: "image" }] } };
    const spec = { selector: { matchLabels: { name } }, template };
    return (await this.kube.apply({ apiVersion: "apps/v1", kind: "ReplicaSet", metadata: this.#id(name), spec }))
      .metadata.uid;
  }

  async allowDisruptions(app, disruptionsAllowed) {
    const spec = { selector: { matchLabels: { app } }, minAvailable: 1 };
    await this.kube.apply({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: this.#id(app), spec });
    const status = {
      observedGeneration: 1,
      disruptionsAllowed,
      currentHealthy: 1 + disruptionsAllowed,
      desiredHealthy: 1,
      expectedPods: 3,
    };
    await this.kube.patch(podDisruptionBudgets, this.#id(app), { status }, { subresource: "status" });
  }

  /** A new process takes the lead. */
  async lead(...flags) {
    this.#term = new AbortController();
    const { signal } = this.#term;
    const given = splitCommandLine([...hurried, ...flags], [scaleDownFlags, commonFlags]).flags;
    const options = readFlags(commonFlags, given);
    const clock = { ...systemClock, now: () => Date.now() + this.skippedMs };
    const log = createLogger("silent");
    this.metrics = new Registry();
    const watches = new Watches({ client: this.kube, log });
    const state = new ClusterState({ expendableBelow: -10 });
    const trim = (raw) => (this.unseen.has(raw.metadata.name) ? undefined : trimPod(raw));
    const podCache = watches.cache(pods, { namespace: this.namespace, trim });
    podCache.onChange(state.observe.pod);
    watches.cache(nodes, { labelSelector: `rig=${this.namespace}`, trim: trimNode }).onChange(state.observe.node);
    const traffic = new TargetGroupReader({ watches, clock, kube: this.kube }, { state, pods: podCache });
    const policy = readScaleDownOptions(given);
    const workloads = watchWorkloads(watches, state, policy);
    this.readers = { policy, paused: options("paused"), state, workloads, traffic, clock };
    watches.start(signal);
    await watches.synced();

    const events = {
      record: ({ name }, type, reason, message) => this.events.push(`${type} ${reason} ${name}: ${message}`),
    };
    const reporter = new Reporter({ events, clock, log, metrics: this.metrics, signal });
    const executor = { preview: (_scope, changes) => this.previews.push(...changes) };
    const terminate = async ({ instanceId }) => {
      await this.beforeTermination();
      this.terminated.push(instanceId);
    };
    const scaleDownMetrics = new ScaleDownMetrics(this.metrics);
    const deps = {
      ...this.readers,
      ...{ log, signal, reporter, executor, scaleDownMetrics, dryRun: options("dry-run"), lease: this.lease },
      kube: this.kube.guarded(() => !signal.aborted),
      statusRef: { kind: "ConfigMap", name: "status" },
      wake: () => {},
    };
    const drainer = new NodeDrainer({ ...deps, evictions: scaleDownMetrics.evictions, terminate });
    this.scaleDown = new ScaleDownController({ ...deps, drainer });
  }

  async crash() {
    this.#term.abort();
    await this.scaleDown?.idle();
  }

  assess = () => assessScaleDown(this.readers, this.managed);

  /** How many removals are under way. */
  async removing() {
    const { values } = await this.metrics.getSingleMetric("cluster_autoscaler_pending_node_deletions").get();
    return values[0].value;
  }

  get managed() {
    return { groups: [this.group], hold: this.hold, reserved: new Map(), minimums: { cores: 0, memoryBytes: 0 } };
  }

  /** One loop iteration, and all that it starts. */
  async pass() {
    await this.scaleDown.run(this.managed);
    await this.scaleDown.idle();
  }

  /** Runs iterations until `check` holds. */
  until(check) {
    return eventually(async () => {
      await this.scaleDown.run(this.managed);
      await check();
    }, 60_000);
  }
}
