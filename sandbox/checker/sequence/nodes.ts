// Makes an autoscaler add, remove and replace nodes, and takes nodes away as Spot does.
import { pods, replicaSets } from "../../../src/api/resources.ts";
import { type WaitOptions, waitFor } from "../../host/wait.ts";
import type { Sandbox } from "../../index.ts";
import { applyManifests } from "../../manifests.ts";
import { clusterTag } from "../../network.ts";
import { appIn } from "./app.ts";

export const groupTag = "k8s.io/cluster-autoscaler/enabled";

/** The pod webhook leaves it out, so anchors can be made while no controller runs. */
const namespace = "kube-system";

export interface Interruption {
  readonly instanceId: string;
  readonly at: number;
  /** Of the apps that had a pod on it. */
  readonly namespaces: ReadonlySet<string | undefined>;
}

/** Each node is kept by one anchor, a pod that shares its node with no other anchor and that no autoscaler evicts. */
export class Nodes {
  readonly interruptions: Interruption[] = [];
  readonly #sandbox: Sandbox;
  readonly #waiting: WaitOptions;
  /** Oldest first. */
  readonly #anchors: { name: string; instanceId: string }[] = [];
  #serial = 0;

  constructor(sandbox: Sandbox, waiting: WaitOptions) {
    this.#sandbox = sandbox;
    this.#waiting = waiting;
  }

  async start(count: number): Promise<void> {
    const { aws, network, clusterName } = this.#sandbox;
    aws.autoScaling.addGroup({
      name: "main",
      type: "m5.4xlarge",
      desired: count,
      max: 20,
      onDemandPercent: 0,
      subnetIds: network.privateSubnets.map(({ id }) => id),
      securityGroupIds: [network.nodeSecurityGroup.id],
      tags: { [groupTag]: "true", [clusterTag(clusterName)]: "owned" },
      suspended: ["AZRebalance"],
    });
    for (let made = 0; made < count; made++) await this.add();
  }

  async add(): Promise<void> {
    const { kube, kubelets } = this.#sandbox;
    const name = `anchor-${++this.#serial}`;
    const containers = [{ name: "anchor", image: "anchor", ports: [{ containerPort: 7000, hostPort: 7000 }] }];
    await kube.create(pods, { metadata: { namespace, name }, spec: { containers } });
    const running = await waitFor(
      `a node for ${name}`,
      () => kubelets.runningPods().find(({ pod }) => pod.metadata.name === name),
      this.#waiting,
    );
    this.#anchors.push({ name, instanceId: running.machine.instanceId });
  }

  /** The oldest node is the one with the most pods to move. */
  async remove(): Promise<void> {
    const instanceId = await this.#release();
    await this.#gone(instanceId);
  }

  /** Replaces the oldest node as outdated, and adds one. Their anchors keep the others, though they are outdated too. */
  async retire(): Promise<void> {
    this.#sandbox.aws.autoScaling.editTemplate("main", {});
    await this.#move("ballast/replace-outdated", "true", () => this.add());
    await this.add();
  }

  /** Removes the oldest node to save money. */
  consolidate(): Promise<void> {
    return this.#move("ballast/consolidate", "eager", async () => {});
  }

  /** The oldest node's anchor gives way to a pod that may be evicted, but that is too large for a scale-down. */
  async #move(tag: string, value: string, afterwards: () => Promise<void>): Promise<void> {
    const { aws, kube, kubelets } = this.#sandbox;
    const name = `large-${++this.#serial}`;
    const { instanceId = "" } = this.#anchors[0] ?? {};
    const matchFields = [
      { key: "metadata.name", operator: "In" as const, values: [aws.ec2.instance(instanceId).privateDnsName] },
    ];
    const template = {
      metadata: { labels: { app: name }, annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" } },
      spec: {
        containers: [{ name: "large", image: "large", resources: { requests: { cpu: "9" } } }],
        affinity: {
          nodeAffinity: {
            preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference: { matchFields } }],
          },
        },
      },
    };
    const spec = { selector: { matchLabels: { app: name } }, template };
    const replicaSet = { apiVersion: "apps/v1", kind: "ReplicaSet", metadata: { namespace, name }, spec };
    await applyManifests(kube, [replicaSet]);
    const isThere = (): boolean =>
      kubelets
        .runningPods()
        .some(({ pod, machine }) => pod.metadata.labels?.app === name && machine.instanceId === instanceId);
    const { tags } = aws.autoScaling.group("main");
    try {
      await waitFor(`${name} to run on ${instanceId}`, isThere, this.#waiting);
      tags[tag] = value;
      await this.remove();
      await afterwards();
    } finally {
      delete tags[tag];
      await kube.delete(replicaSets, { namespace, name });
    }
  }

  async interrupt(noticeMs: number): Promise<void> {
    await this.add();
    const instanceId = this.#anchors[0]?.instanceId ?? "";
    const { aws, kubelets, clock } = this.#sandbox;
    const hosted = kubelets.runningPods().filter(({ machine }) => machine.instanceId === instanceId);
    const namespaces = new Set(hosted.map(({ pod }) => appIn(pod.metadata.namespace)));
    this.interruptions.push({ instanceId, at: clock.now(), namespaces });
    aws.ec2.warnOfSpotInterruption(instanceId, { noticeMs });
    await this.#gone(instanceId);
    await this.#release();
  }

  async #release(): Promise<string> {
    const anchor = this.#anchors.shift();
    if (!anchor) throw new Error("No node is left to remove.");
    await this.#sandbox.kube.delete(pods, { namespace, name: anchor.name });
    return anchor.instanceId;
  }

  async #gone(instanceId: string): Promise<void> {
    const { instances } = this.#sandbox.aws.ec2;
    await waitFor(`${instanceId} to end`, () => instances.get(instanceId)?.state === "terminated", this.#waiting);
  }
}
