// Every check and every code. Scripts depend on both, so neither is ever renamed or reused.

export const checkTitles = {
  controllers: "Controllers",
  bindings: "Target group bindings",
  gates: "Readiness gates",
  webhooks: "Webhook endpoints",
  certificates: "Webhook certificates",
  manifests: "Annotations and rules",
  subnets: "Subnets",
  "security-groups": "Node security groups",
  orphans: "Orphaned resources",
  finalizers: "Finalizers",
  zones: "Zones of node groups",
  activity: "Scaling history",
  autoscalers: "Competing autoscalers",
  "node-groups": "Node groups",
  permissions: "IAM permissions",
  rbac: "Kubernetes permissions",
  quotas: "Load balancer quotas",
  vcpus: "vCPU quotas",
  takeover: "Takeover by Ballast",
} as const;

export type CheckName = keyof typeof checkTitles;

/** Unless one is asked for by name, what it cannot read leaves a clean exit clean. */
export const optionalChecks: readonly CheckName[] = ["rbac", "vcpus"];

export interface FindingEntry {
  /** A `failure` does harm now, and a `warning` may. */
  readonly severity: "failure" | "warning";
  /** Follows the name of the subject. */
  readonly summary: string;
  /** For the manual. */
  readonly when: string;
}

const failure = (summary: string, when: string): FindingEntry => ({ severity: "failure", summary, when });
const warning = (summary: string, when: string): FindingEntry => ({ severity: "warning", summary, when });

export const catalogue = {
  controllers: {
    LEAD001: failure(
      "is held by no controller",
      "The Lease was released, has expired or was never taken, and no standby takes it within 5 s. It is no finding where nothing waits and no controller is deployed.",
    ),
    LEAD002: failure(
      "is held by a controller that does not act",
      "An Ingress, Service, Gateway or pod could be served, and has waited for `--patience`, and at least a minute, with no reason given.",
    ),
    LEAD003: failure(
      "fails in the controller, by its own report",
      "`ballast/reason` or the autoscaler's status tells of a read or write that fails, as when AWS rejects it, credentials expire, or IAM or RBAC denies it.",
    ),
    LEAD004: failure(
      "lacks its CRD",
      "The load balancer controller is deployed, and TargetGroupBindings are not served.",
    ),
    LEAD005: failure(
      "is missing, or too old for Ballast",
      "A GatewayClass is Ballast's, and the cluster does not serve a kind that its Gateways need in the version that Ballast reads. It is a warning while no object of that kind exists.",
    ),
  },
  bindings: {
    TGB001: failure("names a target group that does not exist", "AWS answers `TargetGroupNotFound`."),
    TGB002: warning(
      "has a target group that no load balancer uses",
      "No listener forwards to the group. A generated binding is given `--patience`.",
    ),
    TGB003: failure(
      "names a Service or port that does not exist",
      "The cluster has no such Service, or the Service no such port.",
    ),
    TGB004: warning(
      "does not work as written",
      "The controller would raise any other Warning on the binding. It is a failure if that is `Failed`.",
    ),
    TGB005: failure(
      "has a route with no healthy target",
      "A target group that takes requests has none, and its workload is neither starting nor scaled to zero. The finding starts with the [reason](events.md#outages).",
    ),
    TGB006: warning(
      "loses requests when Karpenter removes a node",
      "Its nodes are `instance` targets, and no pod on them takes as long to stop as the load balancer does.",
    ),
  },
  gates: {
    GATE001: failure(
      "holds pods at its readiness gate",
      "Pods with ready containers have waited for `--patience`, or wait for a binding or group that is gone.",
    ),
    GATE002: warning(
      "has pods that lack its readiness gate",
      "Pods are its targets without its gate, in a namespace that is labelled for gates.",
    ),
  },
  webhooks: {
    HOOK001: failure(
      "refuses every request, since nothing serves it",
      "A webhook of any program has `failurePolicy: Fail`, and its Service has no ready endpoint.",
    ),
  },
  certificates: {
    CERT001: warning(
      "has a certificate that expires soon",
      "A webhook's `caBundle`, or the controller's serving certificate, has under 30 days and under a fifth of its life left.",
    ),
    CERT002: failure(
      "has a certificate that has expired",
      "As above, once it is too late. A bundle counts as its longest-lived certificate.",
    ),
    CERT003: failure(
      "does not trust the certificate that is served",
      "Nothing in the `caBundle` signed the certificate in the controller's Secret.",
    ),
  },
  manifests: {
    ING001: warning(
      "has a setting that is unknown or has no effect",
      "An annotation is unknown or names a port or action that does not exist, or a port's second protocol is not served.",
    ),
    ING002: warning("has a rule that can never match", "An earlier rule or redirect takes all of its requests."),
    ING003: failure(
      "cannot be served as written",
      "A value is invalid, something it names is missing, it conflicts with its group, or a route is not attached.",
    ),
    ING004: warning(
      "has a change that is held",
      "The change needs confirmation, as for a replacement that would cause downtime.",
    ),
    ING005: warning(
      "may not be reachable as intended",
      "`aws-load-balancer-type: nlb` gave an internal load balancer, `spec.tls` has no HTTPS port or no certificate, or no controller seems to serve its class.",
    ),
  },
  subnets: {
    NET001: failure("has no usable subnets", "Too few subnets are named or can be discovered for its load balancer."),
    NET002: warning(
      "has a zone with no subnet tagged for load balancers",
      "An Availability Zone has nodes, and no subnet with the role tag of a scheme that is in use.",
    ),
    NET003: warning(
      "is nearly full",
      "A subnet of nodes or load balancers has fewer than 8 free addresses, or under 5%.",
    ),
  },
  "security-groups": {
    NET004: failure(
      "cannot open its targets' security group",
      "An interface has several groups, and not exactly one is tagged for the cluster. Also when `spec.networking` cannot be resolved.",
    ),
  },
  orphans: {
    ORPH001: warning(
      "has outlived its owner",
      "A load balancer has this cluster's tags, and its Ingress, Service or Gateway is gone.",
    ),
    ORPH002: warning("has outlived its owner", "The same for a target group."),
    ORPH003: warning("has outlived its owner", "The same for a security group."),
  },
  finalizers: {
    FIN001: failure(
      "cannot finish being deleted",
      "An Ingress, Service, Gateway or binding still has the controller's finalizer after `--patience`.",
    ),
  },
  zones: {
    ASG001: warning(
      "spans zones, and serves pods that are pinned to one",
      "Pods can use only some of its zones, and the autoscaler cannot choose the zone of a launch.",
    ),
    ASG002: warning(
      "lets AWS terminate nodes to even out its zones",
      "`AZRebalance` is active, and a pending pod is pinned to some of its zones, or one zone is two nodes ahead.",
    ),
  },
  activity: {
    ASG003: failure(
      "adds and removes nodes in a loop",
      "Three times running in the last 6 hours, a node lived under an hour and another was launched within 10 minutes. A pod stayed pending throughout.",
    ),
    ASG004: warning("keeps adding back the nodes that it removes", "The same history, with no such pod."),
    ASG005: failure(
      "cannot launch instances",
      "Its latest launch, within the last hour, failed. While nothing needs the group, it is a warning, and a shortage of capacity is no finding.",
    ),
  },
  autoscalers: {
    ASG006: failure(
      "is scaled by two autoscalers",
      "Two Deployments select the group, and no Lease keeps one of them idle.",
    ),
    ASG007: warning(
      "adds nodes for the same pods as a node group",
      "Pods suit both a Karpenter NodePool and a node group, by labels and taints.",
    ),
  },
  "node-groups": {
    ASG008: failure("is pending, and no group can grow for it", "Every group refuses the pod, for the reasons shown."),
    ASG009: warning(
      "has an active problem",
      "The autoscaler would raise any other Warning, as for a malformed tag. It is a failure if that is `Failed`.",
    ),
    ASG010: warning(
      "is at its maximum size",
      "Its desired size has reached a maximum that is above its minimum, and a pod waits for it or no node is half empty.",
    ),
  },
  permissions: {
    IAM001: failure(
      "lacks permissions that the controller needs",
      "IAM's policy simulator denies an action that the controller cannot work without.",
    ),
    IAM002: warning(
      "lacks permissions for some features",
      "The same for an action that one feature needs. Ballast's own features count only where it runs. WAF, Shield, capacity reservations, address pools, trust stores, the interruption queue and lifecycle hooks are not asked about.",
    ),
  },
  rbac: {
    RBAC001: failure(
      "lacks permissions that the controller needs",
      "No role that is bound to a running controller's ServiceAccount allows something that it cannot work without. It is a warning where only a feature is lost, such as starting a lone replica's replacement first.",
    ),
  },
  quotas: {
    QUOTA001: warning(
      "is near a quota",
      "At least 90% is used of the account's load balancers or target groups, of a load balancer's listeners, rules, target groups, certificates or targets, or of the inbound rules of a security group.",
    ),
  },
  vcpus: {
    QUOTA002: warning(
      "is near a vCPU quota",
      "Of each class of instance that a group can launch, at least 90% is used, or too much for one more node.",
    ),
  },
  takeover: {
    MOVE001: warning(
      "has a flag that Ballast would not start with",
      "The flag is unknown to Ballast, malformed, or unsupported.",
    ),
    MOVE002: warning(
      "uses a feature that Ballast lacks",
      "Ballast would leave the object as it is, add no node for the pod, not see the objects of an old CRD, or refuse to take over.",
    ),
    MOVE003: warning(
      "would be changed by Ballast",
      "Ballast would write to AWS or hold a change as soon as it took over, or differs from the Cluster Autoscaler on whether a node is needed. Pods and nodes younger than `--patience` do not count.",
    ),
    MOVE004: warning("holds no Lease, so Ballast would act beside it", "Its leader election is turned off."),
  },
} as const satisfies Record<CheckName, Record<string, FindingEntry>>;

export type CodeOf<Name extends CheckName> = Name extends unknown ? keyof (typeof catalogue)[Name] : never;
export type Code = CodeOf<CheckName>;

const entries = new Map<string, FindingEntry>(Object.values(catalogue).flatMap((codes) => Object.entries(codes)));

export const checkNames = Object.keys(checkTitles).filter((name): name is CheckName => name in checkTitles);
export const codes = [...entries.keys()];

export function entryOf(code: string): FindingEntry {
  const entry = entries.get(code);
  if (!entry) throw new Error(`The catalogue has no ${code}.`);
  return entry;
}
