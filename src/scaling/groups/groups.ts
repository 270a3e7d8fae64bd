import type { ObjectRef } from "../../api/ref.ts";
import { canonicalJson } from "../../common/digest.ts";
import { messageOf } from "../../common/errors.ts";
import { WarnOnce } from "../../common/log.ts";
import { StateRecord } from "../../kube/state.ts";
import type { ControllerContext, LeaderContext } from "../../runtime/controller.ts";
import { readFlags } from "../../settings/flags.ts";
import type { ClusterState } from "../fit/cluster-state.ts";
import type { Node, Pod } from "../fit/objects.ts";
import type { Groups, GroupWriter, RefreshOptions, Templates } from "./api.ts";
import { DaemonRequests } from "./decide/daemons.ts";
import type { FailedActivity, GroupListing, NodeGroup } from "./decide/group.ts";
import type { TaintRules } from "./decide/taints.ts";
import { TemplateCache } from "./decide/template-cache.ts";
import { groupFlags, taintRulesOf } from "./flags.ts";
import { GroupCache } from "./group-cache.ts";
import { observedTemplatesFormat, withinSizeLimit } from "./stored-templates.ts";
import { Writer } from "./writer.ts";

type GroupsContext = Pick<ControllerContext, "given" | "aws" | "clock" | "log" | "kube" | "namespace">;

interface GroupsOptions {
  readonly state: ClusterState;
  /** The object that Problems of groups are reported on. */
  readonly subject: ObjectRef;
  /** Tells this shard's records from another's. */
  readonly leaseName: string;
}

export interface LeadableGroups extends Groups {
  lead(leader: Pick<LeaderContext, "kube" | "executor">): GroupWriter;
}

const storeRetryMs = 30_000;

class NodeGroups implements LeadableGroups {
  readonly taintRules: TaintRules;
  readonly #context: GroupsContext;
  readonly #options: GroupsOptions;
  readonly #groupCache: GroupCache;
  readonly #templateCache: TemplateCache;
  readonly #daemons: DaemonRequests;
  readonly #toldMissing = new Set<string>();
  /** What the record is known to hold. Undefined until it has been read, since unread is not empty. */
  #stored: string | undefined;

  constructor(context: GroupsContext, options: GroupsOptions) {
    const { aws, clock } = context;
    const flag = readFlags(groupFlags, context.given);
    this.#context = context;
    this.#options = options;
    this.taintRules = taintRulesOf(context.given);
    const countNodes = (): number => options.state.realNodes.size;
    this.#groupCache = new GroupCache({ aws: aws.reads, clock, options: flag, subject: options.subject, countNodes });
    const settings = { region: aws.region, rules: this.taintRules, maxStartupMs: flag("max-node-startup-time") };
    this.#templateCache = new TemplateCache(options.state, settings);
    this.#daemons = new DaemonRequests(options.state);
  }

  get listing(): GroupListing {
    const { listing } = this.#groupCache;
    return { ...listing, groups: listing.groups.map((group) => this.#withRollingUpdate(group)) };
  }

  async refresh(options?: RefreshOptions): Promise<GroupListing> {
    await this.#groupCache.refresh(options);
    const { listing } = this;
    for (const { action, cost } of listing.missingPermissions) {
      if (!this.#toldMissing.has(action)) this.#context.log.warn({ action }, `The role lacks ${action}. ${cost}`);
      this.#toldMissing.add(action);
    }
    return listing;
  }

  async read(name: string): Promise<NodeGroup | undefined> {
    const group = await this.#groupCache.read(name);
    return group && this.#withRollingUpdate(group);
  }

  failures(name: string, since: number): Promise<FailedActivity[] | undefined> {
    return this.#groupCache.failures(name, since);
  }

  readonly observeNode = (now: Node | undefined, before?: Node): void => this.#templateCache.observe(now, before);

  templates(daemonSets: Iterable<Pod>, launchedAt: ReadonlyMap<string, number> = new Map()): Templates {
    const { groups, stale } = this.#groupCache.listing;
    const [templateCache, pods] = [this.#templateCache, [...daemonSets]];
    if (stale === undefined) templateCache.forgetAllBut(groups);
    templateCache.observeGroups(groups, this.#context.clock.now(), launchedAt);
    const daemonsOf = this.#daemons.observe(pods, (name) => templateCache.groupOfNode(name));
    const { subject } = this.#options;
    return {
      byGroup: new Map(
        groups.map((group) => [
          group.name,
          templateCache.templates(group, daemonsOf(group.name), this.#groupCache.zoneIds),
        ]),
      ),
      problems: groups.flatMap((group) => templateCache.problems(group)).map((problem) => ({ ...problem, subject })),
    };
  }

  readonly awaited = (node: Node): string | undefined => this.#templateCache.awaited(node, this.#context.clock.now());

  async recall(): Promise<void> {
    const { kube, namespace, log } = this.#context;
    try {
      const stored = await new StateRecord(
        { kube, namespace, owner: this.#options.leaseName },
        observedTemplatesFormat,
      ).read();
      const observed = stored.state === "read" ? stored.value : [];
      if ("reason" in stored) log.warn(`Empty groups are planned from estimates. ${stored.reason}`);
      for (const [name, observation] of observed)
        if (!this.#templateCache.observed.has(name)) this.#templateCache.observed.set(name, observation);
      this.#stored = canonicalJson(observed);
    } catch (error) {
      log.warn({ error: messageOf(error) }, "The stored node templates could not be read yet");
    }
  }

  lead({ kube, executor }: Pick<LeaderContext, "kube" | "executor">): GroupWriter {
    const { namespace, clock, log } = this.#context;
    const record = new StateRecord({ kube, namespace, owner: this.#options.leaseName }, observedTemplatesFormat);
    let retryAt = 0;
    const warning = new WarnOnce();
    const remember = async (): Promise<void> => {
      if (clock.now() < retryAt) return;
      // This also keeps a second call out while the first is under way.
      retryAt = clock.now() + storeRetryMs;
      if (this.#stored === undefined) await this.recall();
      if (this.#stored === undefined) return;
      const observed = withinSizeLimit([...this.#templateCache.observed]);
      const text = canonicalJson(observed);
      try {
        if (text !== this.#stored) await record.write(observed);
        [this.#stored, retryAt] = [text, 0];
        warning.reset();
      } catch (error) {
        log[warning.levelFor(messageOf(error))](
          { error: messageOf(error) },
          "The observed node templates could not be stored",
        );
      }
    };
    return Object.assign(new Writer(this.#groupCache, executor, clock), { remember });
  }

  #withRollingUpdate(group: NodeGroup): NodeGroup {
    const rolling = group.rolling ? undefined : this.#templateCache.rolling(group);
    return rolling ? { ...group, rolling } : group;
  }
}

export function createGroups(context: GroupsContext, options: GroupsOptions): LeadableGroups {
  return new NodeGroups(context, options);
}
