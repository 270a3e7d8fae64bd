import { Registry } from "prom-client";
import { onTestFinished } from "vitest";
import { parse } from "yaml";
import { startSimulatedAws } from "../../../../sandbox/aws/index.ts";
import { createNetwork } from "../../../../sandbox/network.ts";
import { connectAws } from "../../../../src/aws/connect.ts";
import { AwsError } from "../../../../src/aws/errors.ts";
import { Executor } from "../../../../src/changes/executor.ts";
import { Reporter } from "../../../../src/changes/reporter.ts";
import { childAbortController, systemClock } from "../../../../src/common/clock.ts";
import { readInvocation } from "../../../../src/runtime/invocation.ts";
import { autoscalerController } from "../../../../src/scaling/controller.ts";
import { createScalingDeps } from "../../../../src/scaling/deps.ts";
import { AutoscalerLoop } from "../../../../src/scaling/loop.ts";
import { ScalingMetrics } from "../../../../src/scaling/status/metrics.ts";
import { discoveryTag, placed, stockPolicy } from "../../../support/groups.ts";
import { capturedLog } from "../../../support/log.ts";
import { boundClaim, inZones, mounting } from "../../../support/manifests.ts";
import { ManualClock } from "../../../support/manual-clock.ts";
import { ToyCluster } from "./toy-cluster.ts";

export const zone = (letter) => `us-west-2${letter}`;
export const noRebalancing = { suspended: ["AZRebalance"] };

export const priorities = (text) => ({
  kind: "ConfigMap",
  metadata: { namespace: "kube-system", name: "cluster-autoscaler-priority-expander" },
  data: { priorities: text },
});

const accessKeyId = "ballast";
const unitMs = { s: 1000, m: 60_000, h: 3_600_000 };

/** The SDK and its XML would take half of these tests' time. Writes keep them, and so do the tests of node groups. */
function readDirectly(clients, simulated) {
  for (const [service, client] of Object.entries({
    autoscaling: clients.autoScaling,
    ec2: clients.ec2,
    eks: clients.eks,
  })) {
    client.send = async ({ constructor: { name }, input }) => {
      const operation = name.replace(/Command$/, "");
      const reply = (await simulated.invoke({ service, operation, input, accessKeyId })) ?? new Error("socket hang up");
      if (!(reply instanceof Error)) return reply;
      throw new AwsError(service, operation, Object.assign(reply, { $metadata: { httpStatusCode: reply.status } }));
    };
  }
}

/** The whole autoscaler in this process, on the simulated AWS, a toy cluster and a manual clock. */
export async function rig(...flags) {
  const clock = new ManualClock(Date.UTC(2030, 0, 1));
  const aws = await startSimulatedAws({
    clock,
    timings: { instanceBootMs: 30_000, terminatedVisibleMs: Number.POSITIVE_INFINITY },
  });
  aws.autoScaling.timings.retryMs = 60_000;
  aws.autoScaling.timings.correctionMs = 20_000;
  const made = new Rig(clock, aws, flags);
  onTestFinished(async () => {
    await made.stop();
    await aws.close();
  });
  return made;
}

class Rig {
  readonly events = [];
  readonly logs = capturedLog();
  readonly clock;
  readonly aws;
  readonly cluster;
  readonly network;
  flags;
  process;
  /** When the Lease was last held. */
  predecessorAt;
  followsAnother = false;
  /** False once the Lease may have expired, though the process has not noticed yet. */
  holdsLease = true;
  awaitsPrices = true;
  /** Those whose endpoint is the simulated AWS. */
  services = ["Auto Scaling", "EC2", "EKS", "Elastic Load Balancing v2", "SQS", "Service Quotas", "Pricing", "IAM"];

  constructor(clock, aws, flags) {
    this.clock = clock;
    this.aws = aws;
    this.flags = flags;
    this.cluster = new ToyCluster(clock);
    this.network = createNetwork(aws.ec2, "test");
  }

  /** m5.large over three zones, from 0 to 10. */
  group(name, options = {}) {
    return this.aws.autoScaling.addGroup(placed(this, name, options));
  }

  managedGroup(name, options = {}) {
    return this.aws.eks.addNodegroup({ cluster: "test", groupName: name, ...placed(this, name, options) });
  }

  /** Gives Ballast the role that the Cluster Autoscaler documents. */
  stockRole(changes = {}) {
    this.aws.iam.setPolicy(accessKeyId, stockPolicy(changes));
  }

  /** By default each pod has an m5.large to itself. */
  deploy(name, replicas = 1, options = {}) {
    this.cluster.put({
      kind: "ReplicaSet",
      metadata: { namespace: "shop", name, uid: `uid-${name}` },
      spec: { replicas },
    });
    this.cluster.workloads.set(name, { replicas, options: { cpu: "1500m", ...options } });
  }

  /** One pod whose volume is in a zone. */
  pinned(name, letter, options = {}) {
    this.cluster.put(...boundClaim(name, { spec: { nodeAffinity: inZones(zone(letter)) } }));
    this.deploy(name, 1, { spec: mounting(name), ...options });
  }

  /** Fills every present node with a pod that is not to be moved. */
  occupy() {
    this.cluster.step(this.aws);
    const annotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" };
    this.deploy("resident", this.cluster.all("Node").length, { annotations });
    this.cluster.step(this.aws);
  }

  running = (workload) => this.cluster.podsOf(workload).filter(({ spec }) => spec.nodeName).length;
  counts = (group) => this.aws.autoScaling.countsOf(group);
  desired = (group) => this.aws.autoScaling.group(group).desired;
  /** Every instance that the group has ever had. */
  launched = (group) =>
    [...this.aws.ec2.instances.values()].filter(({ tags }) => tags["aws:autoscaling:groupName"] === group);
  writes = () => this.aws.writes().map(({ operation }) => operation);
  said = (reason) => this.events.filter((event) => event.reason === reason).map(({ message }) => message);
  /** The last Event on a pod of the workload. */
  told = (workload) => this.events.findLast(({ subject }) => subject.name.startsWith(`${workload}-`))?.message;
  status = () => parse(this.#map("cluster-autoscaler-status").data.status);
  ledgerMap = () => this.#map("ballast-launches");
  metric = async (name) => this.process.context.metrics.getSingleMetricAsString(`cluster_autoscaler_${name}`);

  #map(prefix) {
    return this.cluster.all("ConfigMap").find(({ metadata }) => metadata.name.startsWith(prefix));
  }

  /** What a process has before its controller is created. */
  async connect() {
    const { clock, cluster, logs } = this;
    const life = childAbortController(new AbortController().signal);
    const args = [`--node-group-auto-discovery=asg:tag=${discoveryTag}`, ...this.flags];
    const invocation = readInvocation(args, [autoscalerController]);
    const dryRun = invocation.options("dry-run");
    const { endpoint, region, credentials } = this.aws.clientConfig(accessKeyId);
    const endpoints = Object.fromEntries(this.services.map((service) => [service, endpoint]));
    const metrics = new Registry();
    const aws = await connectAws({ clock: systemClock, metrics, region, credentials, endpoints, maxRetries: 0 });
    readDirectly(aws.reads, this.aws);
    const shared = { clock, log: logs.log, metrics, aws, kube: cluster.client(dryRun), signal: life.signal };
    const record = (subject, type, reason, message) => this.events.push({ subject, type, reason, message });
    const executor = new Executor({
      ...shared,
      mayWrite: () => !dryRun && this.holdsLease && !life.signal.aborted,
      journal: { record() {} },
    });
    const { predecessorAt, followsAnother } = this;
    const term = {
      ...shared,
      dryRun,
      predecessorAt,
      followsAnother,
      executor,
      reporter: new Reporter({ ...shared, region, events: { record } }),
    };
    const context = { ...invocation, ...shared, namespace: "kube-system", watches: cluster.watches() };
    this.process = { life, context, term, inFlight: new Set() };
    return this.process;
  }

  async #start() {
    const { context, term, inFlight } = await this.connect();
    const autoscaler = createScalingDeps(context);
    await autoscaler.prices.open();
    context.watches.start();
    const writer = autoscaler.groups.lead(term);
    const terminate = writer.terminate.bind(writer);
    // Removals run beside the loop, and the clock must not run ahead of their calls.
    writer.terminate = (...args) => {
      const call = terminate(...args).finally(() => inFlight.delete(call));
      inFlight.add(call);
      return call;
    };
    autoscaler.groups.lead = () => writer;
    const metrics = new ScalingMetrics(context.metrics, autoscaler.options, this.clock);
    Object.assign(this.process, {
      autoscaler,
      loop: new AutoscalerLoop(autoscaler, term, metrics, () => {}),
      seen: new Set(),
    });
  }

  /** From now on, this process drains the nodes that AWS is about to take. */
  async handleInterruptions() {
    await this.pass();
    this.process.interruptions = this.process.loop.handleInterruptions();
  }

  /** The next iteration is a new process's. */
  async stop() {
    const { life, loop, context, interruptions } = this.process ?? {};
    this.process = undefined;
    if (loop) this.predecessorAt = this.clock.now();
    life?.abort();
    await Promise.all([loop?.idle(), interruptions]);
    context?.aws.close();
  }

  async pass() {
    this.aws.tick();
    this.cluster.step(this.aws);
    if (!this.process) await this.#start();
    const { loop, autoscaler, seen } = this.process;
    const newcomers = [...autoscaler.state.pending.keys()].filter((key) => !seen.has(key));
    for (const key of newcomers) seen.add(key);
    // Prices are read beside the loop, and the clock must not run ahead of them.
    return loop.run(newcomers.length > 0).finally(() => this.awaitsPrices && autoscaler.prices.settled());
  }

  /** Lets time pass, as in `90s`, `20m` or `2h`. Idle iterations are further apart than in life, to keep tests quick. */
  async run(duration, idleMs = duration.endsWith("s") ? 10_000 : 60_000) {
    const end = this.clock.now() + Number.parseInt(duration, 10) * unitMs[duration.at(-1)];
    while (this.clock.now() < end) {
      const { nextInMs } = await this.pass();
      await this.clock.advance(Math.min(end - this.clock.now(), nextInMs < 10_000 ? 5000 : idleMs));
      await Promise.allSettled(this.process.inFlight);
    }
    await this.pass();
  }
}
