import type { AMITypes, CapacityTypes, EKS, Nodegroup, Taint, Update } from "@aws-sdk/client-eks";
import { type AutoScaling, type GroupOptions, templateOf } from "../autoscaling/autoscaling.ts";
import type { Group, Member } from "../autoscaling/state.ts";
import type { TemplateData } from "../ec2/launch-templates.ts";
import type { Tags } from "../tags.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";

export interface NodegroupOptions extends Omit<GroupOptions, "launchConfiguration" | "requirements" | "version"> {
  cluster: string;
  /** Known to EKS and to the nodes, but not to the Auto Scaling group's tags. */
  labels?: Record<string, string>;
  taints?: Taint[];
  spot?: boolean;
  amiType?: AMITypes;
  /** The node group's own. `tags` go on its Auto Scaling group. */
  nodegroupTags?: Tags;
  /** Defaults to `eks-NAME-UUID`, as EKS names it. */
  groupName?: string;
}

interface ManagedGroup {
  cluster: string;
  name: string;
  groupName: string;
  labels: Record<string, string>;
  taints: Taint[];
  capacityType: CapacityTypes;
  amiType: AMITypes;
  tags: Tags;
  /** Newest first. */
  updates: Update[];
}

interface PodIdentity {
  associationId: string;
  clusterName: string;
  namespace: string;
  serviceAccount: string;
  roleArn: string;
}

const drainHook = "Terminate-LC-Hook";

const effects = { NO_SCHEDULE: "NoSchedule", NO_EXECUTE: "NoExecute", PREFER_NO_SCHEDULE: "PreferNoSchedule" } as const;

/** Managed node groups, each over an Auto Scaling group that EKS makes and tags. */
export class Eks {
  state = new Map<string, ManagedGroup>();
  readonly podIdentities: PodIdentity[] = [];
  readonly autoScaling: AutoScaling;
  /** Asked on each tick about a Spot instance that is leaving, until its node is drained. Without a cluster, it is. */
  drain: (member: Member) => boolean = () => true;

  constructor(autoScaling: AutoScaling) {
    this.autoScaling = autoScaling;
    autoScaling.ec2.world.stores.set("eks", this);
    autoScaling.ec2.world.onTick(() => {
      for (const { groupName, updates } of this.state.values()) {
        if (updates[0] && autoScaling.groups.get(groupName)?.outdated?.by !== "eks") updates[0].status = "Successful";
        this.#drainLeaving(autoScaling.groups.get(groupName));
      }
    });
  }

  #drainLeaving(group: Group | undefined): void {
    for (const member of group?.capacityRebalance ? group.members : []) {
      if (member.state !== "Terminating:Wait" || !this.drain(member)) continue;
      if (group?.terminationHook?.name === drainHook) member.heldUntil = 0;
    }
  }

  nodegroup(cluster = "", name = ""): ManagedGroup {
    const found = this.state.get(`${cluster}/${name}`);
    if (found && this.autoScaling.groups.has(found.groupName)) return found;
    return refuse("ResourceNotFoundException", `No node group found for name: ${name}.`, 404);
  }

  /** Returns its Auto Scaling group. */
  addNodegroup(options: NodegroupOptions): Group {
    const { cluster, name, labels = {}, taints = [], spot = false, amiType = "AL2023_x86_64_STANDARD" } = options;
    const { groupName = `eks-${name}-${this.autoScaling.ec2.world.uuid("nodegroup")}`, min = 0 } = options;
    const tags = {
      "eks:cluster-name": cluster,
      "eks:nodegroup-name": name,
      "k8s.io/cluster-autoscaler/enabled": "true",
      [`k8s.io/cluster-autoscaler/${cluster}`]: "owned",
      [`kubernetes.io/cluster/${cluster}`]: "owned",
      ...options.tags,
    };
    const empty = { min: 0, desired: 0, counts: [] };
    const settings = { name: groupName, tags, version: "1", onDemandPercent: spot ? 0 : 100 };
    const group = this.autoScaling.addGroup({ ...options, ...empty, ...settings });
    if (spot) {
      group.capacityRebalance = true;
      group.terminationHook ??= { name: drainHook, timeoutMs: 15 * 60_000 };
    }
    const capacityType = spot ? "SPOT" : "ON_DEMAND";
    const own = { tags: options.nodegroupTags ?? {}, updates: [] };
    this.state.set(`${cluster}/${name}`, { cluster, name, groupName, labels, taints, capacityType, amiType, ...own });
    this.configure(cluster, name, {});
    group.min = min;
    group.suspended = [];
    this.autoScaling.populate(group, options);
    return group;
  }

  /** Changes what later nodes register. Present nodes are left as they are. */
  configure(cluster: string, name: string, changes: Partial<Pick<ManagedGroup, "labels" | "taints">>): void {
    const { groupName, labels, taints, capacityType } = Object.assign(this.nodegroup(cluster, name), changes);
    this.autoScaling.group(groupName).managed = {
      labels: { "eks.amazonaws.com/nodegroup": name, "eks.amazonaws.com/capacityType": capacityType, ...labels },
      taints: taints.map(({ key = "", value, effect = "NO_SCHEDULE" }) => ({ key, value, effect: effects[effect] })),
    };
  }

  /** Moves the group to a new launch template version, and replaces its instances one at a time. */
  startUpdate(cluster: string, name: string, changes: TemplateData = {}): Update {
    const managed = this.nodegroup(cluster, name);
    const group = this.autoScaling.group(managed.groupName);
    if (group.outdated)
      refuse("ResourceInUseException", "Nodegroup cannot be updated as it is not in Active State", 409);
    Object.assign(templateOf(group) ?? {}, { Version: `${this.autoScaling.editTemplate(group.name, changes)}` });
    group.outdated = { ids: group.members.map(({ id }) => id), by: "eks" };
    if (!this.autoScaling.assumptions.suspensionSurvivesEksUpdate) group.suspended = [];
    return this.record(managed, "VersionUpdate");
  }

  record(managed: ManagedGroup, type: Update["type"]): Update {
    const { world } = this.autoScaling.ec2;
    const update: Update = { id: world.uuid("update"), type, status: "InProgress", createdAt: new Date(world.now()) };
    managed.updates.unshift(update);
    return update;
  }
}

function view({ autoScaling }: Eks, managed: ManagedGroup): Nodegroup {
  const group = autoScaling.group(managed.groupName);
  const { world, accountId } = autoScaling.ec2;
  const { cluster, name, labels, taints, capacityType, amiType, tags } = managed;
  return {
    ...{ labels, taints, capacityType, amiType, tags },
    nodegroupName: name,
    clusterName: cluster,
    nodegroupArn: `arn:${world.partition}:eks:${world.region}:${accountId}:nodegroup/${cluster}/${name}`,
    createdAt: new Date(group.createdAt),
    status: group.outdated?.by === "eks" ? "UPDATING" : "ACTIVE",
    scalingConfig: { minSize: group.min, maxSize: group.max, desiredSize: group.desired },
    instanceTypes: group.mixed?.LaunchTemplate?.Overrides?.flatMap(({ InstanceType }) => InstanceType ?? []),
    subnets: group.subnetIds,
    resources: { autoScalingGroups: [{ name: group.name }] },
    health: { issues: [] },
  };
}

export function eksOperations(eks: Eks): Handlers<EKS> {
  return {
    DescribeNodegroup: (input) => ({ nodegroup: view(eks, eks.nodegroup(input.clusterName, input.nodegroupName)) }),

    ListNodegroups({ clusterName, nextToken, maxResults = 100 }, request) {
      const names = [...eks.state.values()].filter(({ cluster }) => cluster === clusterName).map(({ name }) => name);
      const { items, next } = request.page(names, { token: nextToken, size: maxResults });
      return { nodegroups: items, nextToken: next };
    },

    ListPodIdentityAssociations({ clusterName, namespace, serviceAccount, nextToken, maxResults = 100 }, request) {
      const found = eks.podIdentities
        .filter((one) => one.clusterName === clusterName && one.namespace === (namespace ?? one.namespace))
        .filter((one) => one.serviceAccount === (serviceAccount ?? one.serviceAccount));
      const { items, next } = request.page(found, { token: nextToken, size: maxResults });
      return { associations: items.map(({ roleArn: _, ...summary }) => summary), nextToken: next };
    },

    DescribePodIdentityAssociation({ clusterName, associationId }) {
      const found = eks.podIdentities.find(
        (one) => one.clusterName === clusterName && one.associationId === associationId,
      );
      return {
        association: found ?? refuse("ResourceNotFoundException", `Association not found: ${associationId}`, 404),
      };
    },

    UpdateNodegroupVersion: ({ clusterName = "", nodegroupName = "" }) => ({
      update: eks.startUpdate(clusterName, nodegroupName),
    }),

    UpdateNodegroupConfig({ clusterName = "", nodegroupName = "", labels, taints, scalingConfig }) {
      const managed = eks.nodegroup(clusterName, nodegroupName);
      const { minSize: MinSize, maxSize: MaxSize, desiredSize: DesiredCapacity } = scalingConfig ?? {};
      const sizes = { AutoScalingGroupName: managed.groupName, MinSize, MaxSize, DesiredCapacity };
      eks.autoScaling.update(eks.autoScaling.group(managed.groupName), sizes);
      const kept = Object.entries(managed.labels).filter(([key]) => !labels?.removeLabels?.includes(key));
      const added = taints?.addOrUpdateTaints ?? [];
      const replaced = [...added, ...(taints?.removeTaints ?? [])];
      const stays = (taint: Taint): boolean => !replaced.some((t) => t.key === taint.key && t.effect === taint.effect);
      eks.configure(clusterName, nodegroupName, {
        labels: { ...Object.fromEntries(kept), ...labels?.addOrUpdateLabels },
        taints: [...managed.taints.filter(stays), ...added],
      });
      return { update: eks.record(managed, "ConfigUpdate") };
    },

    DescribeUpdate({ name, nodegroupName, updateId }) {
      const update = eks.nodegroup(name, nodegroupName).updates.find(({ id }) => id === updateId);
      return { update: update ?? refuse("ResourceNotFoundException", `No update found for ID: ${updateId}`, 404) };
    },
  };
}
