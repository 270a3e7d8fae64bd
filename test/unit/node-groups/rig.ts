import { Registry } from "prom-client";
import { onTestFinished } from "vitest";
import { nodeOf } from "../../../sandbox/kubelets/node-object.ts";
import { connectAws } from "../../../src/aws/connect.ts";
import { rateLimits as limits } from "../../../src/aws/rate-limit.ts";
import type { Change } from "../../../src/changes/change.ts";
import { Executor } from "../../../src/changes/executor.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { createLogger } from "../../../src/common/log.ts";
import { ClusterState, type Node, type Pod, trimDaemonSet, trimNode } from "../../../src/scaling/fit/index.ts";
import { createGroups, groupFlags } from "../../../src/scaling/groups/index.ts";
import { splitCommandLine } from "../../../src/settings/command-line.ts";
import { discoveryTag } from "../../support/groups.ts";
import { startAccount } from "./account.ts";

export const mib = 2 ** 20;
export const gib = 2 ** 30;
const subject = { apiVersion: "v1", kind: "ConfigMap", namespace: "kube-system", name: "status" };
export const why = { subject, cause: { kind: "demand", detail: "a pod is pending" } } as const;

export function daemonSet(name: string, requests: object, spec: object = {}): Pod {
  const template = { spec: { containers: [{ name, resources: { requests } }], ...spec } };
  return trimDaemonSet({ metadata: { namespace: "kube-system", name }, spec: { selector: {}, template } });
}

/** Node groups over a simulated account, with a cluster that holds only the nodes that the test lets join. */
export async function startRig(flags = [`--node-group-auto-discovery=asg:tag=${discoveryTag}`], maxRetries = 0) {
  const account = await startAccount();
  const { aws: simulated, clock } = account;
  const metrics = new Registry();
  const { region, credentials, endpoint } = simulated.clientConfig("ballast");
  const endpoints = { EC2: endpoint, EKS: endpoint, "Auto Scaling": endpoint };
  const rateLimits = Object.keys(endpoints).flatMap((id) => limits.parse(`${id}:.*=10000:10000`));
  const aws = await connectAws({ clock: systemClock, metrics, region, credentials, endpoints, maxRetries, rateLimits });
  onTestFinished(() => aws.close());

  const logged: string[] = [];
  const log = createLogger("warn", { write: (line) => void logged.push(JSON.parse(line).msg) });
  const changes: Change[] = [];
  const journal = { record: (change: Change, failure?: string) => void (failure || changes.push(change)) };
  const executor = new Executor({ aws, log, metrics, journal, mayWrite: () => true });
  const state = new ClusterState();
  const context = { given: splitCommandLine(flags, [groupFlags]).flags, aws, clock, log, namespace: "kube-system" };
  const groups = createGroups(context, { state, subject, leaseName: "test" });

  const show = (now: Node | undefined, before: Node | undefined) => {
    state.observe.node(now, before);
    groups.observeNode(now, before);
  };
  const nodeName = (id: string) => simulated.ec2.instance(id).privateDnsName;
  return {
    ...account,
    ...{ groups, state, changes, logged },
    writer: groups.lead({ executor }),
    calls: () => simulated.calls.filter(({ accessKeyId }) => accessKeyId === "ballast"),
    refresh: (demand = true) => groups.refresh({ maxAgeMs: 0, demand }),
    async group(name = "main") {
      return (await groups.refresh({ maxAgeMs: 0, demand: true })).groups.find((group) => group.name === name);
    },
    /** The group's templates after a refresh, one for each zone. */
    async templates(name = "main", daemonSets: Pod[] = []) {
      await groups.refresh({ maxAgeMs: 0, demand: true });
      return groups.templates(daemonSets).byGroup.get(name);
    },
    /** Registers the Nodes that the group's instances still lack. */
    join(name = "main"): Node[] {
      const fresh = account.sim.membersOf(name).filter(({ id }) => !state.realNodes.has(nodeName(id)));
      return fresh.map(({ id }) => {
        const raw = nodeOf(simulated.ec2.instance(id), region, clock.now());
        const node = { ...trimNode(raw), uid: id, createdAt: clock.now() };
        show(node, undefined);
        return node;
      });
    },
    edit(node: Node, changes: Partial<Node>): Node {
      const edited = { ...node, ...changes };
      show(edited, node);
      return edited;
    },
    async resize(name: string, desired: number) {
      await account.client.setDesiredCapacity({ AutoScalingGroupName: name, DesiredCapacity: desired });
      await account.pass(2);
      const isGone = ({ uid }: Node) => simulated.ec2.instance(uid).state === "terminated";
      for (const node of [...state.realNodes.values()].filter(isGone)) show(undefined, node);
    },
  };
}
