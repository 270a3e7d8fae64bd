import type {
  Activity,
  InstanceRefresh,
  LaunchConfiguration,
  LaunchInstancesResult,
  LaunchTemplateSpecification,
  LifecycleState,
  MixedInstancesPolicy,
} from "@aws-sdk/client-auto-scaling";
import type { NodeDescription } from "../ec2/state.ts";
import type { Tags } from "../tags.ts";

/** What AWS does not document. Each can be switched at any moment, and a controller must be safe either way. */
export const defaultAssumptions = {
  /** `LaunchInstances` raises the desired capacity by what it launched. If not, the surplus is soon scaled in. */
  launchRaisesDesired: true,
  /** It is rejected beyond the maximum. If not, it launches what fits and reports an error for the rest. */
  launchRejectedBeyondMax: true,
  launchRejectedWhileSuspended: true,
  launchRejectedDuringRefresh: true,
  /** The code of those three rejections. */
  rejectionCode: "ValidationError",
  /** The code for launch configurations, blended policies, and EKS's groups where those are ruled out. */
  unsupportedCode: "UnsupportedOperation",
  launchWorksOnManagedGroups: true,
  /** The caller needs `ec2:RunInstances` and `ec2:CreateTags` too. */
  launchNeedsTemplateRights: false,
  /** How long a new instance is missing from its group's description. */
  listingLagMs: 0,
  /** A group grows in its emptiest zone. If not, always in the one that it prefers. */
  fillsEmptiestZone: true,
  /** The difference between two zones at which AZRebalance acts. */
  rebalanceGap: 2,
  protectionStopsRebalancing: true,
  suspensionSurvivesEksUpdate: true,
  /** Under Capacity Rebalancing a Spot warning takes the instance out of service. If not, only its successor does. */
  spotWarningEndsService: true,
  /** Terminating an instance that is already leaving lowers the desired capacity again. If not, it is refused. */
  repeatedTerminationDecrements: false,
};
export type Assumptions = typeof defaultAssumptions;

export const defaultGroupTimings = {
  /** From a change of the desired capacity to the first launch for it. */
  launchDelayMs: 0,
  /** From a failed launch to the next attempt. */
  retryMs: 1000,
  /** How long a surplus that nobody asked for, or an imbalance, lasts before the group corrects it. */
  correctionMs: 1000,
};

export interface Member {
  id: string;
  zone: string;
  type: string;
  weight: number | undefined;
  spot: boolean;
  state: LifecycleState;
  healthy: boolean;
  protected: boolean;
  launchedAt: number;
  /** With the version as a number. */
  template?: LaunchTemplateSpecification;
  configurationName?: string;
  /** The instance that Capacity Rebalancing launched in its place. */
  successor?: string;
  /** When a termination hook lets go of it. */
  heldUntil?: number;
  /** Its launch or termination, until that ends. */
  activityId?: string;
}

export interface Group {
  name: string;
  arn: string;
  createdAt: number;
  min: number;
  max: number;
  desired: number;
  desiredType?: string;
  subnetIds: string[];
  /** Exactly one of these three is set. */
  template?: LaunchTemplateSpecification;
  mixed?: MixedInstancesPolicy;
  configurationName?: string;
  tags: Tags;
  suspended: string[];
  protectsNewInstances: boolean;
  /** A failed launch is tried again in the same zone, rather than in another. */
  balancedOnly: boolean;
  capacityRebalance?: boolean;
  warmPoolSize?: number;
  terminationHook?: { name: string; timeoutMs: number };
  /** Oldest first. */
  members: Member[];
  /** Newest first. */
  activities: Activity[];
  refreshes: InstanceRefresh[];
  /** The members that a refresh or an EKS update has yet to replace. */
  outdated?: { ids: string[]; by: "refresh" | "eks" };
  /** A member that goes once its successor is in service. */
  replacing?: { victim: string; successor: string; cause: string };
  launchesFrom: number;
  scalesInFrom: number;
  unbalancedSince?: number;

  // What follows cannot be seen through the API.
  /** Ties between zones go to the earliest. Zones left out come last. */
  zonePreference: string[];
  /** The types that a mixed policy tries first. */
  typePreference: string[];
  /** Nodes get the labels, taints and resources that the group's tags promise. */
  keepsPromises: boolean;
  /** Laid over what the instance type and the tags give. It applies to later launches. */
  node: NodeDescription;
  /** What EKS has the kubelet register. */
  managed?: Pick<NodeDescription, "labels" | "taints">;
}

interface StoredLaunch {
  at: number;
  parameters: string;
  result: LaunchInstancesResult;
}

export interface AutoScalingState {
  groups: Map<string, Group>;
  configurations: Map<string, LaunchConfiguration>;
  /** By client token. */
  launches: Map<string, StoredLaunch>;
}

export const isLeaving = ({ state }: Member): boolean => state.startsWith("Terminat");
export const counts = ({ state }: Member): boolean => state === "Pending" || state === "InService";

export function capacityOf({ members }: Group): number {
  return members.reduce((sum, member) => sum + (counts(member) ? (member.weight ?? 1) : 0), 0);
}
