// What each controller asks of IAM, and what it loses without. charts/ballast/iam holds the same actions as policies.
import type { ControllerName } from "../settings/controllers.ts";

export interface IamPermission {
  readonly actions: readonly string[];
  /**
   * - `always`: the controller cannot do its ordinary work without it.
   * - `feature`: only one feature needs it.
   * - `indirect`: Ballast never calls it, but AWS checks it while serving another call.
   */
  readonly need: "always" | "feature" | "indirect";
  /** What happens without it, as a sentence. */
  readonly without: string;
}

function of(service: string, operations: string): string[] {
  return operations.split(" ").map((operation) => `${service}:${operation}`);
}

const elb = (operations: string): string[] => of("elasticloadbalancing", operations);
const ec2 = (operations: string): string[] => of("ec2", operations);
const autoscaling = (operations: string): string[] => of("autoscaling", operations);

function row(need: IamPermission["need"], without: string, ...actions: string[][]): IamPermission {
  return { actions: actions.flat(), need, without };
}

const loadBalancers = [
  row(
    "always",
    "Load balancers cannot be read, so none is made or changed.",
    elb("DescribeLoadBalancers DescribeTargetGroups DescribeTags DescribeListeners DescribeRules"),
    elb("DescribeLoadBalancerAttributes DescribeTargetGroupAttributes DescribeListenerAttributes"),
    ec2("DescribeSecurityGroups"),
  ),
  row(
    "always",
    "No subnets are found for a load balancer.",
    ec2("DescribeVpcs DescribeSubnets DescribeAvailabilityZones"),
  ),
  row(
    "always",
    "Targets do not follow pods and nodes, and readiness gates stay shut.",
    elb("DescribeTargetHealth RegisterTargets DeregisterTargets"),
  ),
  row(
    "always",
    "Security groups are not opened or closed, on load balancers or on nodes.",
    ec2("DescribeInstances DescribeNetworkInterfaces AuthorizeSecurityGroupIngress RevokeSecurityGroupIngress"),
  ),
  row(
    "always",
    "Nothing new is made.",
    elb("CreateLoadBalancer CreateTargetGroup CreateListener CreateRule AddTags"),
    ec2("CreateSecurityGroup CreateTags"),
  ),
  row(
    "always",
    "An edit that needs the call is not applied.",
    elb("ModifyListener ModifyRule ModifyTargetGroup SetRulePriorities SetSubnets SetSecurityGroups SetIpAddressType"),
    elb("ModifyLoadBalancerAttributes ModifyTargetGroupAttributes ModifyListenerAttributes RemoveTags"),
    ec2("DeleteTags"),
  ),
  row(
    "always",
    "What is no longer desired stays, and so does its object's finalizer.",
    elb("DeleteLoadBalancer DeleteTargetGroup DeleteListener DeleteRule"),
    ec2("DeleteSecurityGroup"),
  ),
  row(
    "feature",
    "Listeners with TLS cannot be managed.",
    elb("DescribeListenerCertificates AddListenerCertificates RemoveListenerCertificates"),
  ),
  row("feature", "Certificates are not discovered.", of("acm", "ListCertificates DescribeCertificate")),
  row("feature", "Subnets are found only by their role tags.", ec2("DescribeRouteTables")),
  row("feature", "Trust stores must be named by ARN.", elb("DescribeTrustStores")),
  row("feature", "A group finds out that it is past a quota only from refused writes.", elb("DescribeAccountLimits")),
  row("feature", "Capacity cannot be reserved.", elb("DescribeCapacityReservation ModifyCapacityReservation")),
  row("feature", "A load balancer's IPAM pool cannot change.", elb("ModifyIpPools")),
  row(
    "feature",
    "Web ACLs cannot be attached or detached.",
    of("wafv2", "GetWebACLForResource AssociateWebACL DisassociateWebACL"),
  ),
  row("feature", "Web ACLs must be named by ARN.", of("wafv2", "ListWebACLs")),
  row(
    "feature",
    "Shield Advanced cannot be turned on or off.",
    of("shield", "DescribeProtection CreateProtection DeleteProtection"),
  ),
  row("indirect", "The first load balancer of an account cannot be made.", of("iam", "CreateServiceLinkedRole")),
  row(
    "indirect",
    "AWS may refuse to make a load balancer.",
    ec2("DescribeAccountAttributes DescribeInternetGateways GetSecurityGroupsForVpc"),
  ),
  row(
    "indirect",
    "AWS may refuse Elastic IPs, address pools, or targets in a peered VPC.",
    ec2("DescribeAddresses DescribeCoipPools GetCoipPoolUsage DescribeIpamPools DescribeVpcPeeringConnections"),
  ),
  row("indirect", "AWS may refuse a certificate that is kept in IAM.", of("iam", "GetServerCertificate")),
  row("indirect", "AWS may refuse Cognito authentication.", of("cognito-idp", "DescribeUserPoolClient")),
  row(
    "indirect",
    "AWS may refuse to attach a web ACL.",
    elb("SetWebAcl CreateWebACLAssociation DeleteWebACLAssociation GetLoadBalancerWebACL"),
    of("wafv2", "GetWebACL"),
  ),
];

const autoscaler = [
  row(
    "always",
    "Nothing can be found, added or removed.",
    autoscaling("DescribeAutoScalingGroups SetDesiredCapacity TerminateInstanceInAutoScalingGroup"),
  ),
  row("always", "No group can grow.", ec2("DescribeInstanceTypes")),
  row("always", "Groups with a launch template cannot grow.", ec2("DescribeLaunchTemplateVersions")),
  row("feature", "Groups with a launch configuration cannot grow.", autoscaling("DescribeLaunchConfigurations")),
  row(
    "feature",
    "Groups that choose types by their attributes cannot grow.",
    ec2("GetInstanceTypesFromInstanceRequirements"),
  ),
  row("feature", "A failed launch is noticed only when its time is up.", autoscaling("DescribeScalingActivities")),
  row("feature", "Images are taken to be Linux on x86 with a 20 GiB disk.", ec2("DescribeImages")),
  row("feature", "What only EKS knows is missed until a real node shows it.", of("eks", "DescribeNodegroup")),
  row("feature", "A zone is reached only by growing the whole group.", autoscaling("LaunchInstances")),
  row(
    "feature",
    "Unfilled capacity cannot be rolled back in a group with running instances.",
    autoscaling("SetInstanceProtection"),
  ),
  row("feature", "Ballast cannot suspend AZRebalance for you.", autoscaling("SuspendProcesses")),
  row(
    "feature",
    "An instance refresh holds its group for 15 minutes after its last activity.",
    autoscaling("DescribeInstanceRefreshes"),
  ),
  row(
    "feature",
    "A pod that selects a zone by its ID cannot be the first in that zone.",
    ec2("DescribeAvailabilityZones"),
  ),
  row(
    "feature",
    "Scale-down gives targets a fixed time to drain, and evaluates their health by pods' readiness.",
    elb("DescribeTargetHealth"),
  ),
  row(
    "feature",
    "Nodes may be added in zones that a pod's load balancer does not serve.",
    elb("DescribeTargetGroups DescribeLoadBalancers"),
  ),
  row("feature", "Without a queue, Spot warnings go unnoticed.", ec2("DescribeSpotInstanceRequests")),
  row(
    "feature",
    "Without a queue, scheduled maintenance goes unnoticed. With one, changes to it do.",
    ec2("DescribeInstanceStatus"),
  ),
  row("feature", "The interruption queue cannot be read.", of("sqs", "GetQueueUrl ReceiveMessage DeleteMessage")),
  row(
    "feature",
    "A termination hook runs to its own time-out, however long its node takes to drain.",
    autoscaling("CompleteLifecycleAction RecordLifecycleActionHeartbeat"),
  ),
  row("feature", "On-Demand prices come only from `--prices`.", of("pricing", "GetProducts")),
  row("feature", "Spot prices come only from `--prices`.", ec2("DescribeSpotPriceHistory")),
  row(
    "feature",
    "Nodes are not replaced when an image parameter changes, and those of a blended group need a label to have a price.",
    ec2("DescribeInstances"),
  ),
  row("indirect", "AWS may refuse to resolve an image parameter.", of("ssm", "GetParameters")),
  row("indirect", "AWS may refuse a launch in one zone.", ec2("CreateFleet")),
];

const anyCertificate = [
  row(
    "feature",
    "Ballast cannot find or delete its certificates.",
    of("acm", "ListTagsForCertificate DeleteCertificate"),
  ),
  row("indirect", "AWS refuses a new certificate, since it has tags.", of("acm", "AddTagsToCertificate")),
];

/** In a policy of their own, since only an installation that imports or requests certificates needs them. */
export const certificatePermissions = {
  import: [
    row("feature", "Secrets are neither imported nor renewed.", of("acm", "ImportCertificate GetCertificate")),
    ...anyCertificate,
  ],
  request: [
    row(
      "feature",
      "No certificate is requested or validated.",
      of("acm", "RequestCertificate"),
      of("route53", "ListHostedZones ChangeResourceRecordSets"),
    ),
    row("feature", "Validation records are written without being read first.", of("route53", "ListResourceRecordSets")),
    ...anyCertificate,
    row(
      "indirect",
      "A private CA issues no certificate.",
      of("acm-pca", "IssueCertificate GetCertificate ListPermissions"),
    ),
  ],
} as const satisfies Record<string, readonly IamPermission[]>;

export const isCertificateAction = (action: string): boolean =>
  Object.values(certificatePermissions).some((rows) => rows.some(({ actions }) => actions.includes(action)));

export const permissions: Readonly<Record<ControllerName, readonly IamPermission[]>> = {
  "load-balancers": loadBalancers,
  autoscaler,
};
