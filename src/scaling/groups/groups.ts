import type { ObjectRef } from "../../api/ref.ts";
import { canonicalJson } from "../../common/digest.ts";
import { messageOf } from "../../common/errors.ts";
import { WarnOnce } from "../../common/log.ts";
import { StateRecord } from "../../kube/state.ts";
import type { HalfContext, Term } from "../../runtime/half.ts";
import { readFlags } from "../../settings/flags.ts";
import type { ClusterState } from "../fit/cluster-state.ts";
import type { Node, Pod } from "../fit/objects.ts";
import type { Groups, GroupWriter, RefreshOptions, Templates } from "./api.ts";
import { DaemonRequests } from "./decide/daemons.ts";
import type { FailedActivity, Inventory, NodeGroup } from "./decide/group.ts";
import type { TaintRules } from "./decide/taints.ts";
import { TemplateBook } from "./decide/template-cache.ts";
import { groupFlags } from "./flags.ts";
import { Catalogue } from "./group-cache.ts";
import { lessonsFormat } from "./stored-templates.ts";
import { Writer } from "./writer.ts";

export type GroupsContext = Pick<HalfContext, "given" | "aws" | "clock" | "log" | "kube" | "namespace">;

export interface GroupsOptions {
  readonly state: ClusterState;
  /** The object that Problems of groups are told to. */
  readonly subject: ObjectRef;
  /** Tells this shard's records from another's. */
  readonly leaseName: string;
}

export interface LeadableGroups extends Groups {
  lead(term: Pick<Term, "kube" | "executor">): GroupWriter;
}

const storeRetryMs = 30_000;

class NodeGroups implements LeadableGroups {
  readonly taintRules: TaintRules;
  readonly #context: GroupsContext;
  readonly #options: GroupsOptions;
  readonly #catalogue: Catalogue;
  readonly #book: TemplateBook;
  readonly #daemons: DaemonRequests;
  readonly #toldMissing = new Set<string>();
  /** What the record is known to hold. Undefined until it has been read, since unread is not empty. */
  #stored: string | undefined;

  constructor(context: GroupsContext, options: GroupsOptions) {
    const { aws, clock } = context;
    const flag = readFlags(groupFlags, context.given);
    this.#context = context;
    this.#options = options;
    this.taintRules = {
      startupKeys: [...flag("startup-taint"), ...flag("ignore-taint")],
      startupPrefixes: flag("startup-taint-prefix").filter(Boolean),
      statusKeys: flag("status-taint"),
    };
    const countNodes = (): number => options.state.realNodes.size;
    this.#catalogue = new Catalogue({ aws: aws.reads, clock, options: flag, subject: options.subject, countNodes });
    const settings = { region: aws.region, rules: this.taintRules, maxStartupMs: flag("max-node-startup-time") };
    this.#book = new TemplateBook(options.state, settings);
    this.#daemons = new DaemonRequests(options.state);
  }

  get inventory(): Inventory {
    const { inventory } = this.#catalogue;
    return { ...inventory, groups: inventory.groups.map((group) => this.#withMarks(group)) };
  }

  async refresh(options?: RefreshOptions): Promise<Inventory> {
    await this.#catalogue.refresh(options);
    const { inventory } = this;
    for (const { action, cost } of inventory.missingPermissions) {
      if (!this.#toldMissing.has(action)) this.#context.log.warn({ action }, `The role lacks ${action}. ${cost}`);
      this.#toldMissing.add(action);
    }
    return inventory;
  }

  async read(name: string): Promise<NodeGroup | undefined> {
    const group = await this.#catalogue.read(name);
    return group && this.#withMarks(group);
  }

  failures(name: string, since: number): Promise<FailedActivity[] | undefined> {
    return this.#catalogue.failures(name, since);
  }

  readonly observeNode = (now: Node | undefined, before?: Node): void => this.#book.observe(now, before);

  templates(daemonSets: Iterable<Pod>, launchedAt: ReadonlyMap<string, number> = new Map()): Templates {
    const { groups, stale } = this.#catalogue.inventory;
    const [book, pods] = [this.#book, [...daemonSets]];
    if (stale === undefined) book.forgetAllBut(groups);
    book.study(groups, this.#context.clock.now(), launchedAt);
    const daemonsOf = this.#daemons.observe(pods, (name) => book.groupOfNode(name));
    const { subject } = this.#options;
    return {
      byGroup: new Map(
        groups.map((group) => [group.name, book.templates(group, daemonsOf(group.name), this.#catalogue.zoneIds)]),
      ),
      problems: groups.flatMap((group) => book.troubles(group)).map((trouble) => ({ ...trouble, subject })),
    };
  }

  readonly awaited = (node: Node): string | undefined => this.#book.awaited(node, this.#context.clock.now());

  async recall(): Promise<void> {
    const { kube, namespace, log } = this.#context;
    try {
      const stored = await new StateRecord({ kube, namespace, owner: this.#options.leaseName }, lessonsFormat).read();
      const lessons = stored.state === "read" ? stored.value : [];
      if ("reason" in stored) log.warn(`Empty groups are planned from estimates. ${stored.reason}`);
      for (const [name, lesson] of lessons) if (!this.#book.lessons.has(name)) this.#book.lessons.set(name, lesson);
      this.#stored = canonicalJson(lessons);
    } catch (error) {
      log.warn({ error: messageOf(error) }, "What earlier nodes taught could not be read yet");
    }
  }

  lead({ kube, executor }: Pick<Term, "kube" | "executor">): GroupWriter {
    const { namespace, clock, log } = this.#context;
    const record = new StateRecord({ kube, namespace, owner: this.#options.leaseName }, lessonsFormat);
    let retryAt = 0;
    const warning = new WarnOnce();
    const remember = async (): Promise<void> => {
      if (clock.now() < retryAt) return;
      // This also keeps a second call out while the first is under way.
      retryAt = clock.now() + storeRetryMs;
      if (this.#stored === undefined) await this.recall();
      if (this.#stored === undefined) return;
      const lessons = [...this.#book.lessons];
      const text = canonicalJson(lessons);
      try {
        if (text !== this.#stored) await record.write(lessons);
        [this.#stored, retryAt] = [text, 0];
        warning.reset();
      } catch (error) {
        log[warning.levelFor(messageOf(error))](
          { error: messageOf(error) },
          "What real nodes taught could not be stored",
        );
      }
    };
    return Object.assign(new Writer(this.#catalogue, executor, clock), { remember });
  }

  #withMarks(group: NodeGroup): NodeGroup {
    const rolling = group.rolling ? undefined : this.#book.rolling(group);
    return rolling ? { ...group, rolling } : group;
  }
}

export function createGroups(context: GroupsContext, options: GroupsOptions): LeadableGroups {
  return new NodeGroups(context, options);
}
