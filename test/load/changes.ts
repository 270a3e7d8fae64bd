// The changes that are made under load. Each has a namespace with the app and the Ingress `web`.
import { expect } from "vitest";
import { clusterTag } from "../../sandbox/network.ts";
import { deployments, ingresses } from "../../src/api/resources.ts";
import type { AppOptions } from "../support/space.ts";
import { eventually, type Space, type World } from "../support/world.ts";

export interface Change {
  readonly name: string;
  readonly app?: AppOptions;
  prepare?(world: World, space: Space): unknown;
  /** Ends when all that the change makes needless is gone. */
  make(world: World, space: Space, hostname: string): Promise<unknown>;
}

export const groupTag = "k8s.io/cluster-autoscaler/enabled";
export const patienceMs = 400_000;

const until = (check: () => unknown) => eventually(check, patienceMs);

export const changes: readonly Change[] = [
  {
    name: "rollout",
    async make(world, space) {
      const old = await space.readyPods("web");
      await space.patch(deployments, "web", { spec: { template: { metadata: { labels: { version: "2" } } } } });
      const hasEnded = old.map(({ status }) => world.kubelets.podAt(status.podIP));
      await until(() => expect(hasEnded).toMatchObject(old.map(() => ({ hasEnded: true }))));
    },
  },
  {
    name: "backend-switch",
    prepare: (_world, space) => space.app("next", { port: 9090 }),
    async make({ aws }, space, hostname) {
      const [old] = aws.elb.loadBalancerNamed(hostname).targetGroupArns;
      await space.readyPods("next");
      await space.ingress("web", { paths: { "/": "next" } });
      await until(() => expect(aws.elb.targetGroups.has(old)).toBe(false));
    },
  },
  {
    name: "replacement",
    async make({ aws }, space, hostname) {
      await space.annotate(ingresses, "web", { "alb.ingress.kubernetes.io/scheme": "internet-facing" });
      await until(() => expect(aws.elb.loadBalancerNamed(hostname)).toBeUndefined());
    },
  },
  {
    name: "scale-down",
    app: {
      podSpec: {
        nodeSelector: { pool: "shrinking" },
        tolerations: [{ key: "pool", operator: "Exists" }],
        topologySpreadConstraints: [
          {
            maxSkew: 1,
            topologyKey: "kubernetes.io/hostname",
            whenUnsatisfiable: "ScheduleAnyway",
            labelSelector: { matchLabels: { app: "web" } },
          },
        ],
      },
    },
    async prepare({ aws, network, clusterName, kubelets }) {
      const { members } = aws.autoScaling.addGroup({
        name: "shrinking",
        ...{ min: 2, desired: 2, max: 2 },
        subnetIds: network.privateSubnets.map(({ id }) => id),
        securityGroupIds: [network.nodeSecurityGroup.id],
        tags: {
          [groupTag]: "true",
          [clusterTag(clusterName)]: "owned",
          "k8s.io/cluster-autoscaler/node-template/label/pool": "shrinking",
          "k8s.io/cluster-autoscaler/node-template/taint/pool": "shrinking:NoSchedule",
        },
      });
      await until(() => expect(members.filter(({ id }) => kubelets.hasJoined(id))).toHaveLength(2));
    },
    async make({ aws }, space) {
      const nodeNames = (await space.readyPods("web")).map(({ spec }) => spec.nodeName);
      expect(new Set(nodeNames).size, "each node must have a pod to move").toBe(2);
      const group = aws.autoScaling.group("shrinking");
      const instances = group.members.map(({ id }) => aws.ec2.instance(id));
      group.min = 1;
      await until(() => expect(instances.map(({ state }) => state)).toContain("terminated"));
    },
  },
];
