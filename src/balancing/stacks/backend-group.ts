import type { AwsClients } from "../../aws/clients.ts";
import { filterRecord } from "../../common/collections.ts";
import { sha256Hex } from "../../common/digest.ts";
import { KeyedMutex } from "../../common/keyed-mutex.ts";
import { findSecurityGroups } from "../cloud/describe.ts";
import { readDependents } from "../cloud/status-reads.ts";
import { differencesOf } from "../diff/describe.ts";
import { inUse, nameSecurityGroup } from "../diff/security-groups.ts";
import { type CreateResult, type ObservedStack, type Step, step, type Wait } from "../diff/step.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { LiveSecurityGroup } from "../model/live.ts";
import { clusterTag, resourceIds, type Tags } from "../model/stack-id.ts";

const resourceKey = "elbv2.k8s.aws/resource";
const unchanged = (live: ObservedStack): ObservedStack => live;

export function backendGroupName(cluster: string): string {
  return `k8s-traffic-${cluster.replace(/[^A-Za-z0-9]/g, "").slice(0, 232)}-${sha256Hex(cluster).slice(0, 10)}`;
}

/** The one security group that all load balancers share, so that nodes need one rule for them all. */
export class BackendGroup {
  readonly #settings: BalancingSettings;
  readonly #vpcId: string;
  #known: { readonly group: Pick<LiveSecurityGroup, "id" | "name" | "tags"> | undefined } | undefined;
  readonly #turns = new KeyedMutex<string>();

  constructor(settings: BalancingSettings, vpcId: string) {
    this.#settings = settings;
    this.#vpcId = vpcId;
  }

  forget(): void {
    this.#known = undefined;
  }

  /** Its ID if it exists, and the write that it needs, if any. */
  inspect(aws: AwsClients): Promise<{ id?: string; step?: Step }> {
    return this.#turns.run("", () => this.#inspect(aws));
  }

  ensure(aws: AwsClients, perform: (step: Step) => Promise<CreateResult>): Promise<string> {
    return this.#turns.run("", async () => {
      const { id, step: needed } = await this.#inspect(aws);
      if (!needed) return id ?? "";
      this.forget();
      const made = await perform(needed);
      const name = backendGroupName(this.#settings.cluster);
      this.#known = { group: { id: id ?? made.id, name, tags: this.#tags() } };
      return id ?? made.id;
    });
  }

  /** Deletes it unless `isNeeded`, which is asked when no stack can start to use it. Gives what stands in the way. */
  release(
    aws: AwsClients,
    isNeeded: () => boolean,
    perform: (step: Step) => Promise<CreateResult>,
  ): Promise<Wait | undefined> {
    return this.#turns.run("", async () => {
      const group = this.#settings.flag("backend-security-group") || isNeeded() ? undefined : await this.#find(aws);
      if (!group) return undefined;
      const wait = inUse(group, await readDependents(aws, group.id));
      if (wait || isNeeded()) return wait;
      this.forget();
      const write = { operation: "DeleteSecurityGroup", input: { id: group.id } } as const;
      await perform(step({ action: "delete", resource: nameSecurityGroup(group), write, after: unchanged }));
      this.#known = { group: undefined };
      return undefined;
    });
  }

  async #inspect(aws: AwsClients): Promise<{ id?: string; step?: Step }> {
    const given = this.#settings.flag("backend-security-group");
    if (given) return { id: given };
    const group = await this.#find(aws);
    const name = group?.name ?? backendGroupName(this.#settings.cluster);
    const base = { resource: nameSecurityGroup({ name }), after: unchanged };
    if (!group) {
      const input = { name, description: "[k8s] Shared Backend SecurityGroup for LoadBalancer", tags: this.#tags() };
      return { step: step({ ...base, action: "create", write: { operation: "CreateSecurityGroup", input } }) };
    }
    const { id } = group;
    const tags = filterRecord(this.#tags(), (key, value) => group.tags[key] !== value);
    const differences = differencesOf(group.tags, tags, "tag ");
    if (differences.length === 0) return { id };
    const write = { operation: "CreateTags", input: { id, tags } } as const;
    return { id, step: step({ ...base, action: "update", differences, write }) };
  }

  #tags(): Tags {
    const { cluster, flag } = this.#settings;
    return { ...flag("default-tags"), [clusterTag]: cluster, [resourceKey]: resourceIds.backendSecurityGroup };
  }

  async #find(aws: AwsClients): Promise<Pick<LiveSecurityGroup, "id" | "name" | "tags"> | undefined> {
    if (this.#known) return this.#known.group;
    const [group] = await findSecurityGroups(aws, {
      "vpc-id": [this.#vpcId],
      [`tag:${clusterTag}`]: [this.#settings.cluster],
      [`tag:${resourceKey}`]: [resourceIds.backendSecurityGroup],
    });
    this.#known = { group };
    return group;
  }
}
