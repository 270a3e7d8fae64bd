// What the autoscaler's cycles share.
import { expect } from "vitest";
import { nodes, pods } from "../../../src/api/resources.ts";
import { serving } from "../../support/balancers.ts";
import { discoveryTag, type PodOptions, Scaling, scalingFlags } from "../../support/scaling.ts";
import type { Space } from "../../support/world.ts";
import type { Cycle } from "../cycle.ts";
import { Rig, type Timing } from "../rig.ts";
import type { Stage } from "../stage.ts";

// The cycles take nodes away as soon as they are launched, which would look like a fruitless launch.
const launchesFreely = "--max-fruitless-launches=100000";

const flagsByProfile = {
  fast: scalingFlags(
    "--initial-node-group-backoff-duration=1s",
    "--max-node-group-backoff-duration=2s",
    "--scale-down-unneeded-time=1s",
    "--node-group-refresh-interval=1s",
    "--assumed-target-drain-time=3s",
  ),
  // Only waits that are a matter of policy are cut. Those that allow for AWS's delays keep their defaults.
  realistic: [
    `--node-group-auto-discovery=asg:tag=${discoveryTag}`,
    "--initial-node-group-backoff-duration=30s",
    "--max-node-group-backoff-duration=1m",
    "--scale-down-unneeded-time=30s",
    "--scale-down-delay-after-add=30s",
    "--scale-down-delay-after-failure=30s",
    "--unremovable-node-recheck-timeout=30s",
  ],
};

/** Node groups, and no node outside them. */
export class GroupFixture extends Scaling {
  readonly rig: Rig;
  readonly space: Space;

  static async start(timing: Timing, ...flags: string[]): Promise<GroupFixture> {
    const controllers = flags.find((flag) => flag.startsWith("--controllers=")) ?? "--controllers=autoscaler";
    const others = [...flagsByProfile[timing.profile], ...flags].filter((flag) => !flag.startsWith("--controllers="));
    const rig = await Rig.start(timing, [controllers, launchesFreely, ...others], { nodes: 0 });
    return new GroupFixture(rig, await rig.world.namespace());
  }

  private constructor(rig: Rig, space: Space) {
    super(rig.world);
    this.rig = rig;
    this.space = space;
  }

  /** The instances that are pending or in service. */
  members(): string[] {
    const { autoScaling } = this.world.aws;
    return [...autoScaling.groups.keys()].flatMap((group) => autoScaling.membersOf(group).map(({ id }) => id));
  }

  /** Gives the group one node that a pod fills, and says whether that node is still there. */
  async busyGroup(name: string): Promise<() => boolean> {
    await this.group(name, { zones: "a", desired: 1 });
    await this.pods(this.space, "busy", { group: name });
    await this.space.readyPods("busy", 1);
    const [busy = ""] = this.launched(name);
    return () => this.members().includes(busy);
  }

  /** Two small pods behind an Ingress, of which a budget lets one go at a time. It restarts the controller. */
  async servedApp(options: PodOptions = {}): Promise<void> {
    const { space, world, rig } = this;
    await space.service("web");
    await this.pods(space, "web", { ...options, replicas: 2, requests: { cpu: "100m" } });
    const spec = { maxUnavailable: 1, selector: { matchLabels: { app: "web" } } };
    await space.apply({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { name: "web" }, spec });
    await space.ingress("web");
    await rig.crash();
    await serving(world, space, "web");
  }

  targets() {
    const { elb } = this.world.aws;
    return [...elb.targetGroups.keys()].flatMap((arn) => elb.targetsOf(arn));
  }

  readonly isServed = (): boolean =>
    this.targets().some(({ id, state }) => state === "healthy" && this.world.kubelets.answers(id));

  /** The groups have these sizes, every pod runs, and every instance is a Node that takes pods. */
  async hasSizes(sizes: Record<string, number>, podCount = this.members().length): Promise<void> {
    for (const [name, size] of Object.entries(sizes)) {
      const { desired, members } = this.world.aws.autoScaling.group(name);
      expect([name, desired, members.length]).toEqual([name, size, size]);
    }
    const closed = (await this.space.list(nodes)).map(
      ({ spec }) => spec?.unschedulable || spec?.taints?.some(({ effect }) => effect === "NoSchedule") || false,
    );
    expect(closed, "which Nodes are closed").toEqual(this.members().map(() => false));
    expect((await this.space.list(pods)).map(({ status }) => status?.phase)).toEqual(Array(podCount).fill("Running"));
  }

  /** As a kubelet registers its Node anew: without what others had written on it. */
  async recreateNode(instanceId: string): Promise<void> {
    const old = await this.space.get(nodes, this.nodeName(instanceId));
    const { name, labels } = old.metadata;
    await this.rig.recreate(nodes, old, { metadata: { name, labels }, spec: { providerID: old.spec?.providerID } });
  }

  stateOf(group: string) {
    const { desired, suspended, members } = this.world.aws.autoScaling.group(group);
    return [desired, [...suspended], members.map((member) => [member.state, member.protected])];
  }

  cycle(stages: Stage[], tries?: Cycle["tries"]): Cycle {
    const state = () => [...this.world.aws.autoScaling.groups.keys()].map((name) => [name, ...this.stateOf(name)]);
    return { rig: this.rig, stages, resources: () => this.members(), state, tries };
  }
}
