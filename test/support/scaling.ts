import { expect } from "vitest";
import type { GroupOptions } from "../../sandbox/aws/autoscaling/autoscaling.ts";
import type { Group } from "../../sandbox/aws/autoscaling/state.ts";
import type { NodegroupOptions } from "../../sandbox/aws/eks/eks.ts";
import { nodes, persistentVolumes } from "../../src/api/resources.ts";
import type { Labels, Node, PodSpec } from "../../src/api/wire.ts";
import { discoveryTag, type Placement, placed } from "./groups.ts";
import { eventually, type Space, useWorld, type World, type WorldOptions } from "./world.ts";

export { discoveryTag, stockPolicy, templateTag } from "./groups.ts";

const quickFlags = [
  "--target-deregistration-margin=0",
  "--controllers=autoscaler",
  `--node-group-auto-discovery=asg:tag=${discoveryTag}`,
  "--node-group-refresh-interval=500ms",
  "--scan-interval=500ms",
  "--scale-down-unneeded-time=2s",
  "--scale-down-unready-time=10s",
  "--scale-down-delay-after-add=1s",
  "--scale-down-delay-after-failure=1s",
  "--scale-down-delay-type-local=true",
  "--unremovable-node-recheck-timeout=1s",
  "--node-delete-delay-after-taint=200ms",
];

/** The autoscaler alone, discovering the groups made here, with its timers cut to seconds. `flags` win. */
export function scalingFlags(...flags: string[]): string[] {
  const nameOf = (flag: string) => flag.replace(/=.*/s, "");
  return [...quickFlags.filter((flag) => !flags.map(nameOf).includes(nameOf(flag))), ...flags];
}

export interface PodOptions {
  /** Selects the nodes of this group. */
  group?: string;
  /** Default to one pod of 1500m, which has an m5.large to itself. */
  replicas?: number;
  requests?: Labels;
  /** The name of a claim to mount. */
  claim?: string;
  podSpec?: Partial<PodSpec>;
  podAnnotations?: Labels;
}

/** Node groups and workloads in one line each. */
export class Scaling {
  readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  /** A zone's full name, from its last letter. */
  zone(letter: string): string {
    return this.world.aws.region + letter;
  }

  /** A group of m5.large over three zones, from 0 to 10, whose nodes have the label `group=NAME`. Waits for them. */
  async group(name: string, options: Partial<GroupOptions> & Placement = {}): Promise<Group> {
    return this.#joined(this.world.aws.autoScaling.addGroup(placed(this.world, name, options)));
  }

  /** The same under EKS. Its Auto Scaling group has the same name. */
  async managedGroup(name: string, options: Partial<NodegroupOptions> & Placement = {}): Promise<Group> {
    const { aws, clusterName: cluster } = this.world;
    return this.#joined(aws.eks.addNodegroup({ cluster, groupName: name, ...placed(this.world, name, options) }));
  }

  /** Instances that are pending or in service, in each of the group's zones. */
  counts(group: string): number[] {
    return this.world.aws.autoScaling.countsOf(group);
  }

  desired(group: string): number {
    return this.world.aws.autoScaling.group(group).desired;
  }

  /** The IDs of every instance that the group has ever had, oldest first. */
  launched(group: string): string[] {
    const instances = [...this.world.aws.ec2.instances.values()];
    return instances.filter(({ tags }) => tags["aws:autoscaling:groupName"] === group).map(({ id }) => id);
  }

  nodeName(instanceId: string): string {
    return this.world.aws.ec2.instance(instanceId).privateDnsName;
  }

  /** Waits until the group has exactly this many instances, each with its Node. Oldest first. */
  nodes(group: string, count: number): Promise<Node[]> {
    return eventually(() => {
      const members = this.world.aws.autoScaling.membersOf(group);
      expect(members.map(({ zone }) => zone)).toHaveLength(count);
      return Promise.all(members.map(({ id }) => this.world.root.get(nodes, this.nodeName(id))));
    });
  }

  /** A Deployment with the label `app=NAME`. `space.readyPods(name, replicas)` waits for it. */
  pods(space: Space, name: string, options: PodOptions = {}): Promise<void> {
    const { group, replicas = 1, requests = { cpu: "1500m" }, claim, podAnnotations } = options;
    const limits = Object.fromEntries(Object.entries(requests).filter(([resource]) => resource.includes("/")));
    const podSpec = {
      containers: [{ name, image: name, resources: { requests, limits } }],
      terminationGracePeriodSeconds: 1,
      ...(claim && { volumes: [{ name: "data", persistentVolumeClaim: { claimName: claim } }] }),
      ...options.podSpec,
      nodeSelector: { ...(group && { group }), ...options.podSpec?.nodeSelector },
    };
    return space.deployment(name, { replicas, podAnnotations, podSpec });
  }

  /** A claim that binds to an EBS volume of its own. Without a zone's letter, any node can reach it. */
  async volume(space: Space, claim: string, letter?: string): Promise<void> {
    const name = `${space.name}-${claim}`;
    const shared = { accessModes: ["ReadWriteOnce"], storageClassName: "" };
    const inZone = { key: "topology.ebs.csi.aws.com/zone", operator: "In", values: [this.zone(letter ?? "")] };
    const volume = {
      ...shared,
      capacity: { storage: "1Gi" },
      csi: { driver: "ebs.csi.aws.com", volumeHandle: `vol-${name}` },
      claimRef: { namespace: space.name, name: claim },
      ...(letter && { nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [inZone] }] } } }),
    };
    await space.apply({ apiVersion: "v1", kind: "PersistentVolume", metadata: { name }, spec: volume });
    // A claim that the volume controller sees before its volume waits 15 seconds for the next look.
    await eventually(async () => expect((await space.get(persistentVolumes, name)).status?.phase).toBe("Available"));
    await space.apply({
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: claim },
      spec: { ...shared, volumeName: name, resources: { requests: { storage: "1Gi" } } },
    });
  }

  /** From now on, the EBS driver reports this attach limit on each node of the group. */
  async limitVolumes(group: string, count: number): Promise<void> {
    const report = async (id: string) => {
      const drivers = [{ name: "ebs.csi.aws.com", nodeID: id, allocatable: { count } }];
      const metadata = { name: this.nodeName(id) };
      await this.world.root.apply({ apiVersion: "storage.k8s.io/v1", kind: "CSINode", metadata, spec: { drivers } });
    };
    this.world.aws.ec2.onInstanceChange(({ id, tags }, before) => {
      // The cluster may be shutting down by then.
      if (!before && tags["aws:autoscaling:groupName"] === group) report(id).catch(() => {});
    });
    await Promise.all(this.launched(group).map(report));
  }

  /** What a late device plugin does. Launch with `node: { capacity: { "nvidia.com/gpu": "0" } }` to need it. */
  async offer(nodeName: string, resources: Labels): Promise<void> {
    const status = { capacity: resources, allocatable: resources };
    await this.world.kube.patch(nodes, { name: nodeName }, { status }, { subresource: "status" });
  }

  async #joined(group: Group): Promise<Group> {
    if (!group.node.neverJoins) await this.nodes(group.name, group.members.length);
    return group;
  }
}

export interface ScalingOptions extends Omit<WorldOptions, "controller"> {
  readonly flags?: string[];
  /** With `false`, `world.controller.start({ flags: scalingFlags() })` starts it. */
  readonly start?: boolean;
}

/** One sandbox for the calling test file, with the autoscaler running and one node that is in no group. */
export function useScaling({ flags = [], start = true, ...options }: ScalingOptions = {}): Scaling {
  const controller = start && { flags: scalingFlags(...flags) };
  return new Scaling(useWorld({ nodes: 1, webhook: false, controller, ...options }));
}
