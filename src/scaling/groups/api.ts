import type { Change } from "../../changes/change.ts";
import type { Problem } from "../../changes/problem.ts";
import type { Node, Pod } from "../fit/objects.ts";
import type { FailedActivity, GroupListing, Instance, LaunchFailure, NodeGroup, Template } from "./decide/group.ts";
import type { RecentWrite } from "./decide/recent-writes.ts";
import type { TaintRules } from "./decide/taints.ts";

export interface RefreshOptions {
  /** A listing younger than this is kept. Defaults to `--node-group-refresh-interval`. */
  readonly maxAgeMs?: number;
  /** Pods are waiting, so what can change unseen is read again too: `$Latest`, `$Default` and EKS node groups. */
  readonly demand?: boolean;
}

export interface Templates {
  /** One template for each of a group's zones. A group whose offerings are unknown has none. */
  readonly byGroup: ReadonlyMap<string, readonly Template[]>;
  /** Where real nodes differ from what their group declares. */
  readonly problems: readonly Problem[];
}

/** All reading of node groups. It writes nothing, so one-shot commands use it too. */
export interface Groups {
  /** As last read, with Ballast's own writes since then laid over it. */
  readonly listing: GroupListing;
  readonly taintRules: TaintRules;
  /** Never throws: a failure marks the listing stale. */
  refresh(options?: RefreshOptions): Promise<GroupListing>;
  /**
   * Reads one group now, and updates the listing. Undefined when it is gone.
   * @throws AwsError
   */
  read(name: string): Promise<NodeGroup | undefined>;
  /** The launches that failed from `since` on, newest first. Undefined when that cannot be read. */
  failures(name: string, since: number): Promise<FailedActivity[] | undefined>;
  /** For the Node cache's `onChange`. It tells the taints that a node was born with from those added later. */
  observeNode(now: Node | undefined, before?: Node): void;
  /**
   * Observes the present nodes, then gives the templates. Call it outside any fork.
   * @param launchedAt by instance, when Ballast asked for it
   */
  templates(daemonSets: Iterable<Pod>, launchedAt?: ReadonlyMap<string, number>): Templates;
  /** What a young member still lacks, as a clause: `it does not offer nvidia.com/gpu yet`. Undefined once settled. */
  awaited(node: Node): string | undefined;
  /** Loads the templates that were observed before a restart. */
  recall(): Promise<void>;
}

export type ChangeReason = Pick<Change, "cause" | "subject">;

export type Resize =
  /** Also when it already had that size. */
  | { readonly outcome: "done"; readonly group: NodeGroup }
  /** Nothing was written: the desired capacity is no longer `from`. */
  | { readonly outcome: "changed"; readonly group: NodeGroup }
  /** Nothing was written: lowering it could cost these running instances. */
  | { readonly outcome: "unprotected"; readonly group: NodeGroup; readonly instanceIds: readonly string[] }
  | { readonly outcome: "gone" };

export interface ZonalRequest {
  readonly zone: string;
  readonly units: number;
  /** Stored before the call, and used again only while the outcome is unknown. */
  readonly token: string;
}

export type ZonalLaunch =
  /** Either list may be empty. */
  | { readonly outcome: "answered"; readonly instances: Instance[]; readonly failures: LaunchFailure[] }
  /** Nothing was launched, and the fallback applies. `actions` are what the role lacks. */
  | { readonly outcome: "denied"; readonly actions: readonly string[]; readonly message: string }
  | { readonly outcome: "unsupported"; readonly message: string }
  /** Nothing was launched, for a passing reason such as the group's maximum. */
  | { readonly outcome: "rejected"; readonly message: string }
  /** It may have launched. Repeat with the same token, and do not fall back. */
  | { readonly outcome: "unknown"; readonly message: string };

/** Writes to one group happen one at a time. Each throws AwsError or WriteBlockedError, but for the outcomes listed. */
export interface GroupWriter {
  /** Takes an earlier leader's writes as made, until listings would show them. */
  assume(name: string, writes: readonly RecentWrite[]): void;
  setDesired(name: string, size: { readonly from: number; readonly to: number }, why: ChangeReason): Promise<Resize>;
  launchInZone(name: string, request: ZonalRequest, why: ChangeReason): Promise<ZonalLaunch>;
  /** Returns the instances that it wrote to, leaving out those already protected and those not running. */
  protect(name: string, instanceIds: readonly string[], on: boolean, why: ChangeReason): Promise<string[] | "denied">;
  /** Lowers the desired capacity with it, unless told to `replace`. An instance that is leaving or gone is a success. */
  terminate(name: string, instanceId: string, why: ChangeReason, options?: { replace?: boolean }): Promise<void>;
  suspendRebalancing(name: string, why: ChangeReason): Promise<void>;
  /** Stores the observed templates, if they have changed. Never throws. */
  remember(): Promise<void>;
}
