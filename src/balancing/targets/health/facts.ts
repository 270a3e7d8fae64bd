// The reads that tell why a route does not serve. None is made for one that does.

import { type Binding, serviceKeyOf } from "../../../api/binding.ts";
import { pods, type Resource, replicaSets, statefulSets } from "../../../api/resources.ts";
import { selectorText } from "../../../api/selector.ts";
import type { ReplicaSet, StatefulSet } from "../../../api/wire.ts";
import type { AwsClients } from "../../../aws/clients.ts";
import { balancersBy, roleOf, targetGroupsBy } from "../../../aws/elb.ts";
import { isAwsError } from "../../../aws/errors.ts";
import { minutes } from "../../../common/clock.ts";
import { forgetExpired, sortedBy } from "../../../common/collections.ts";
import { unlessForbidden } from "../../../kube/errors.ts";
import { decodeHealthCheck } from "../../cloud/decode.ts";
import { findSecurityGroups } from "../../cloud/describe.ts";
import { type BackendPod, trimBackendPod, trimWorkload, type Workload } from "../decide/backends.ts";
import { type CheckFacts, firstFailing } from "../decide/failed-checks.ts";
import type { OutageFacts } from "../decide/outage.ts";
import type { FailingTarget } from "../decide/symptoms.ts";
import type { TargetsDeps } from "../deps.ts";
import type { VpcRanges } from "../groups/vpc-ranges.ts";
import { Interfaces } from "../node-rules/interfaces.ts";

const enoughPods = 20;
/** The Services of a namespace share one listing. */
const workloadsKeptMs = { atZero: minutes(5), otherwise: 2000 };

/** A cause that cannot be read leaves a less exact message, and never hides the outage. */
function unlessRefused<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch((error: unknown) => {
    if (!isAwsError(error) || error.kind === "throttled" || error.kind === "unavailable") throw error;
    return undefined;
  });
}

export class OutageReader {
  readonly #deps: TargetsDeps;
  readonly #aws: AwsClients;
  readonly #ranges: VpcRanges;
  readonly #workloads = new Map<string, { readonly readAt: number; readonly all: Promise<Workload[] | "forbidden"> }>();

  constructor(deps: TargetsDeps, aws: AwsClients, ranges: VpcRanges) {
    this.#deps = deps;
    this.#aws = aws;
    this.#ranges = ranges;
  }

  /** @param wasExpected the workload was scaled to zero at the last look, so an older listing will do to confirm that */
  async inCluster(binding: Binding, wasExpected = false): Promise<Pick<OutageFacts, "pods" | "workloads" | "unread">> {
    const { namespace } = binding;
    const selector = this.#deps.caches.services.get(serviceKeyOf(binding))?.spec.selector;
    const found = selector && (await unlessForbidden(this.#pods(namespace, selectorText(selector))));
    if (typeof found !== "object") return {};
    if (found.some(({ endsAt }) => endsAt === undefined)) return { pods: found };
    const workloads = await this.#workloadsIn(namespace, workloadsKeptMs[wasExpected ? "atZero" : "otherwise"]);
    if (workloads !== "forbidden") return { pods: found, workloads };
    const unread =
      "Listing ReplicaSets and StatefulSets is forbidden, so a Service with no pods may be down, or scaled to zero.";
    return { pods: found, unread };
  }

  async inAws(binding: Binding, failing: readonly FailingTarget[]): Promise<Pick<OutageFacts, "group" | "network">> {
    const query = { TargetGroupArns: [binding.spec.targetGroupARN ?? ""] };
    const [found] = (await unlessRefused(targetGroupsBy(this.#aws.as(roleOf(binding)), query))) ?? [];
    if (!found) return {};
    const group = { healthCheck: decodeHealthCheck(found), balancerArns: found.LoadBalancerArns ?? [] };
    const [first, [balancer]] = [firstFailing(failing), group.balancerArns];
    const mayBeClosed =
      first?.health.state.startsWith("unhealthy") && first.health.reason !== "Target.ResponseCodeMismatch";
    if (!first || !balancer || !mayBeClosed) return { group };
    return { group, network: await unlessRefused(this.#network(binding, balancer, first)) };
  }

  async #network(binding: Binding, arn: string, { target }: FailingTarget): Promise<CheckFacts["network"]> {
    const { vpcId, clock } = this.#deps;
    const interfaces = new Interfaces(vpcId, clock);
    await interfaces.complete(this.#aws.ec2, [target]);
    const found = interfaces.of(target);
    if (typeof found !== "object" || found.groups.length === 0) return undefined;
    const [[balancer], groups, [vpcRange]] = await Promise.all([
      balancersBy(this.#aws.as(roleOf(binding)), { LoadBalancerArns: [arn] }),
      findSecurityGroups(this.#aws, { "group-id": found.groups }),
      this.#ranges.cidrsOf(binding.spec.vpcID || vpcId, Number.POSITIVE_INFINITY),
    ]);
    const balancerGroups = (balancer?.SecurityGroups ?? []).toSorted();
    return { balancerGroups, targetGroups: sortedBy(groups, ({ id }) => id), vpcRange };
  }

  async #pods(namespace: string, labelSelector: string): Promise<BackendPod[]> {
    const found: BackendPod[] = [];
    for await (const { items } of this.#deps.kube.pages(pods, { namespace, labelSelector, pageSize: enoughPods })) {
      if (found.push(...items.flatMap((pod) => trimBackendPod(pod) ?? [])) >= enoughPods) break;
    }
    return found;
  }

  #workloadsIn(namespace: string, oldestMs: number): Promise<Workload[] | "forbidden"> {
    const { kube, clock } = this.#deps;
    forgetExpired(this.#workloads, ({ readAt }) => clock.now() - readAt >= workloadsKeptMs.atZero);
    const known = this.#workloads.get(namespace);
    if (known && clock.now() - known.readAt < oldestMs) return known.all;
    this.#workloads.delete(namespace);
    const list = async (...resources: Resource<ReplicaSet | StatefulSet>[]): Promise<Workload[]> => {
      const found: Workload[] = [];
      for (const resource of resources) {
        for await (const { items } of kube.pages(resource, { namespace }))
          found.push(...items.map((one) => trimWorkload(resource.kind, one)));
      }
      return found;
    };
    const all = unlessForbidden(list(replicaSets, statefulSets));
    this.#workloads.set(namespace, { readAt: clock.now(), all });
    all.catch(() => this.#workloads.delete(namespace));
    return all;
  }
}
