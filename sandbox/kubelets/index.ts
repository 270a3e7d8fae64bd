import { keyOf } from "../../src/api/ref.ts";
import { pods } from "../../src/api/resources.ts";
import { systemClock } from "../../src/common/clock.ts";
import type { Logger } from "../../src/common/log.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import { WorkQueue } from "../../src/kube/queue.ts";
import { Watches } from "../../src/kube/watches.ts";
import type { Answer } from "../aws/elb/registry.ts";
import type { SimulatedAws } from "../aws/index.ts";
import { Machines } from "./nodes.ts";
import { answerOf, trimPod } from "./pod-status.ts";
import { type PodOptions, PodRunner, type RunningContainer, type Workload } from "./pods.ts";

export { behaviourAnnotations } from "./pod-status.ts";
export type { RunningContainer, Workload };
export type KubeletOptions = PodOptions;

export interface Kubelets {
  /** Whether this instance or address would pass a health check. What no kubelet knows of does. */
  answers(targetId: string): boolean;
  /** The same for one port and path, which a pod may refuse or answer with a status code. */
  answerTo(targetId: string, port: number, path: string | undefined): Answer;
  hasJoined(instanceId: string): boolean;
  /** The last pod to have this address, even if it has ended. */
  podAt(address: string): Workload | undefined;
  runningPods(): Workload[];
  /** Runs as soon as a pod starts or stops answering, or ends. The result unsubscribes. */
  onPodChange(listener: () => void): () => void;
  /** Stops the clock of terminating pods, until the result is called. */
  freezeShutdowns(): () => void;
  /** A silent node is not Ready, runs and ends no pods, and answers no health check. */
  setSilent(instanceId: string, silent: boolean): void;
  stop(): Promise<void>;
}

const queueOptions = { workers: 16, clock: systemClock, backoff: { baseMs: 50, maxMs: 2000 } };

/** Plays the kubelet of every instance that has a node description. Other Nodes, and their pods, are left alone. */
export function startKubelets(
  kube: KubeClient,
  aws: SimulatedAws,
  log: Logger,
  options: KubeletOptions = {},
): Kubelets {
  const machines = new Machines(kube, aws);
  const runner = new PodRunner(kube, aws.ec2, options);
  const watches = new Watches({ client: kube, log, timing: { backoff: queueOptions.backoff } });
  const boundPods = watches.cache(pods, { fieldSelector: "spec.nodeName!=", trim: trimPod });
  const podsByNode = boundPods.index((pod) => [pod.spec?.nodeName ?? ""]);

  const podQueue = new WorkQueue({
    ...queueOptions,
    name: "pods",
    log,
    async handle(key) {
      const pod = boundPods.get(key);
      const machine = machines.ofNode(pod?.spec?.nodeName ?? "");
      return pod && machine && runner.reconcile(pod, machine);
    },
  });
  const instanceQueue = new WorkQueue({
    ...queueOptions,
    name: "instances",
    log,
    async handle(instanceId) {
      const again = await machines.reconcile(instanceId);
      const machine = machines.ofInstance(instanceId);
      for (const pod of machine ? podsByNode.get(machine.nodeName) : []) podQueue.add(keyOf(pod.metadata));
      return again;
    },
  });

  boundPods.onChange((now, before, key) => {
    if (now) podQueue.add(key);
    else if (before) runner.end(before);
  });
  const unsubscribe = aws.ec2.onInstanceChange(({ id }) => instanceQueue.add(id));
  for (const id of aws.ec2.instances.keys()) instanceQueue.add(id);

  const stopping = new AbortController();
  watches.start(stopping.signal);
  const stopped = Promise.all([podQueue.run(stopping.signal), instanceQueue.run(stopping.signal)]);
  const answers = (targetId: string): boolean =>
    runner.answers(targetId) ?? (machines.ofInstance(targetId)?.state ?? "ready") === "ready";
  return {
    answers,
    answerTo(targetId, port, path): Answer {
      const workload = runner.at(targetId);
      return answers(targetId) && (!workload || answerOf(workload.pod, port, path));
    },
    hasJoined: (instanceId) => machines.ofInstance(instanceId) !== undefined,
    podAt: (address) => runner.at(address),
    runningPods: () => runner.running(),
    onPodChange: (listener) => runner.onChange(listener),
    freezeShutdowns: () => runner.freeze(),
    setSilent(instanceId, silent) {
      machines.setSilent(instanceId, silent);
      instanceQueue.add(instanceId);
    },
    async stop() {
      unsubscribe();
      stopping.abort();
      await stopped;
    },
  };
}
