import {
  type Flag,
  flag,
  ignoredFlag,
  listFlag,
  optionalFlag,
  pairsFlag,
  type ReaderOf,
  unsupportedFlag,
} from "../../settings/flags.ts";
import { pairs } from "../../settings/pairs.ts";
import { boolean, choice, duration, integer, interval, list, listenAddress, text } from "../../settings/parsers.ts";

const noAccelerators = "Ballast does not serve Global Accelerator.";

export const balancingFlags = {
  "aws-vpc-id": optionalFlag(
    text,
    "The VPC of the load balancers. Otherwise found by tags, instance metadata or the nodes.",
  ),
  "aws-vpc-tags": pairsFlag("Tags by which to find the VPC."),
  "aws-vpc-tag-key": ignoredFlag(text, "It has no effect upstream either."),
  "watch-namespace": optionalFlag(text, "Serve only the objects of this namespace."),

  "ingress-class": flag(text, "alb", "The class annotation to claim. Empty also claims Ingresses with no class."),
  "load-balancer-class": flag(text, "service.k8s.aws/nlb", "The `loadBalancerClass` of the Services to claim."),
  "disable-ingress-class-annotation": flag(boolean, "false", "Refuse new uses of the class annotation."),
  "disable-ingress-group-name-annotation": flag(boolean, "false", "Refuse new or changed `group.name` annotations."),
  "tolerate-non-existent-backend-service": flag(boolean, "true", "Answer 503 for a Service that does not exist."),
  "tolerate-non-existent-backend-action": flag(boolean, "true", "Answer 503 for an action that is not defined."),
  "default-target-type": flag(choice("instance", "ip"), "instance", "For objects that name no target type."),
  "default-load-balancer-scheme": flag(
    choice("internal", "internet-facing"),
    "internal",
    "For objects that name none.",
  ),
  "add-discovered-subnets": flag(
    boolean,
    "false",
    "Give a load balancer whose subnets were discovered those of further zones, as they are tagged.",
  ),
  "default-ssl-policy": flag(text, "ELBSecurityPolicy-2016-08", "For listeners that name no TLS policy."),
  "default-tags": pairsFlag("Tags for everything that Ballast makes. They win over annotations."),
  "external-managed-tags": listFlag(list, "", "Tag keys that Ballast never changes, and annotations may not set."),
  "allowed-certificate-authority-arns": listFlag(list, "", "Discover only certificates from these CAs."),
  "default-pca-arn": optionalFlag(
    text,
    "The private CA of the certificates that Ballast requests. Otherwise they are public.",
  ),
  "required-secrets-label": optionalFlag(pairs, "Read only Secrets that carry this label."),
  "enable-waf": ignoredFlag(boolean, "Ballast never touches WAF Classic."),
  "enable-wafv2": flag(boolean, "true", "Manage WAFv2 associations."),
  "enable-shield": flag(boolean, "true", "Manage Shield Advanced protections."),

  "enable-backend-security-group": flag(boolean, "true", "Use one shared security group as the source in node rules."),
  "backend-security-group": optionalFlag(text, "An existing group to use as that shared group."),
  "enable-manage-backend-security-group-rules": flag(
    boolean,
    "false",
    "Manage node rules by default for load balancers with security groups of their own.",
  ),
  "disable-restricted-sg-rules": flag(boolean, "false", "Open every port on nodes, instead of the range in use."),
  "service-target-eni-security-group-tags": pairsFlag("Further tags that pick one of an interface's security groups."),

  "enable-endpoint-slices": ignoredFlag(boolean, "Targets always come from EndpointSlices."),
  "max-targets-per-target-group": flag(integer(0), "0", "Register no more targets than this. 0 means no limit."),
  "enable-pod-readiness-gate-inject": flag(boolean, "true", "Add readiness gates to new pods."),
  "quic-environment-variable-name": ignoredFlag(text, "Ballast does not serve QUIC."),
  "targetgroupbinding-requeue-duration": flag(duration, "15s", "The longest pause between polls for a waiting gate."),
  "targetgroupbinding-max-exponential-backoff-delay": flag(
    duration,
    "1m",
    "The longest pause before a failing binding is tried again.",
  ),
  "lb-stabilization-monitor-interval": flag(duration, "2m", "The longest pause between looks at a new load balancer."),

  "drift-interval": flag(
    duration,
    "5m",
    "How often AWS is compared with the desired state. 0 turns the drift check off.",
  ),
  "drift-repair": flag(choice("repair", "report"), "repair", "Whether drift is repaired, or only reported."),
  "sync-period": flag(duration, "10h", "The interval of the drift check, where this is the shorter."),
  "health-poll-interval": flag(
    interval,
    "10s",
    "How often a load balancer or target group that does not serve is read. An outage is reported after three times this.",
  ),
  "annotate-health": flag(boolean, "true", "Annotate an Ingress, Service or Gateway with its worst problem."),
  "delete-orphans": flag(boolean, "false", "Delete load balancers that have this cluster's tags and no owner."),
  "replacement-overlap": flag(duration, "15m", "How long a replaced load balancer keeps serving while DNS follows."),
  "min-target-group-drain-time": flag(
    duration,
    "5m",
    "How long a target group is kept after its targets were deregistered, even if AWS shows none draining. Below 2m, it also shortens the time for which an unused group keeps its targets.",
  ),
  "max-deletion-burst": flag(
    integer(0),
    "10",
    "Load balancer deletions allowed in ten minutes before more are held for confirmation. 0 means no limit.",
  ),

  "ingress-max-concurrent-reconciles": flag(integer(1), "3", "How many Ingress groups are worked on at once."),
  "service-max-concurrent-reconciles": flag(integer(1), "3", "How many Services are worked on at once."),
  "targetgroupbinding-max-concurrent-reconciles": flag(integer(1), "8", "How many bindings are worked on at once."),
  "gateway-class-max-concurrent-reconciles": flag(integer(1), "3", "How many GatewayClasses are worked on at once."),
  "alb-gateway-max-concurrent-reconciles": flag(
    integer(1),
    "4",
    "How many Gateways with an ALB are worked on at once.",
  ),
  "nlb-gateway-max-concurrent-reconciles": flag(
    integer(1),
    "4",
    "How many Gateways with an NLB are worked on at once.",
  ),
  "globalaccelerator-max-concurrent-reconciles": ignoredFlag(integer(), noAccelerators),
  "globalaccelerator-max-exponential-backoff-delay": ignoredFlag(duration, noAccelerators),

  "enable-leader-election": flag(boolean, "true", "Act only while holding the Lease."),
  "leader-election-id": flag(text, "aws-load-balancer-controller-leader", "The name of the Lease."),
  "leader-election-namespace": optionalFlag(text, "The namespace of the Lease. Otherwise Ballast's own."),
  "metrics-bind-addr": flag(listenAddress, ":8080", "Where `/metrics` is served."),
  "health-probe-bind-addr": flag(listenAddress, ":61779", "Where `/healthz` and `/readyz` are served."),

  "webhook-bind-port": flag(integer(0, 65535), "9443", "The port of the admission webhooks. 0 serves none."),
  "webhook-bind-address": optionalFlag(text, "The address of the admission webhooks. Otherwise every interface."),
  "webhook-cert-dir": flag(text, "/tmp/k8s-webhook-server/serving-certs", "The folder of the webhooks' certificate."),
  "webhook-cert-file": flag(text, "tls.crt", "The certificate's file name."),
  "webhook-key-file": flag(text, "tls.key", "The private key's file name."),
  "webhook-configuration": optionalFlag(
    text,
    "The name of Ballast's webhook configurations. With it, the pods and Services that they missed are reported.",
  ),
  "webhook-cert-secret": optionalFlag(
    text,
    "Make and renew the certificate, in this Secret of Ballast's namespace. It replaces `--webhook-cert-dir`.",
  ),
  "webhook-cert-validity": flag(duration, "8760h", "How long such a certificate lasts. It is renewed at two thirds."),
  "kube-ca-pem-filepath": optionalFlag(text, "Admit only webhook callers with a certificate from this CA."),
} satisfies Record<string, Flag<unknown>>;

export const balancingGates = {
  ListenerRulesTagging: flag(boolean, "true", "Read and write the tags of listeners and rules."),
  WeightedTargetGroups: flag(boolean, "true", "Let one action forward to several target groups."),
  ServiceTypeLoadBalancerOnly: flag(boolean, "false", "Claim only Services of type LoadBalancer."),
  EndpointsFailOpen: flag(boolean, "true", "Use targets on nodes of unknown health when no others are left."),
  EnableServiceController: flag(boolean, "true", "Make network load balancers for Services."),
  EnableIPTargetType: flag(boolean, "true", "Let Ingresses and Services use pod addresses as targets."),
  EnableTCPUDPListener: flag(boolean, "false", "Join a TCP and a UDP port of one number into one listener."),
  EnableRGTAPI: ignoredFlag(boolean, "One shared inventory already reads each resource's tags once."),
  SubnetsClusterTagCheck: flag(boolean, "true", "Leave out subnets that are tagged only for other clusters."),
  NLBHealthCheckAdvancedConfig: flag(boolean, "true", "Set the time-out and success codes of NLB health checks."),
  NLBSecurityGroup: flag(boolean, "true", "Give new network load balancers security groups."),
  ALBSingleSubnet: flag(boolean, "false", "Accept an application load balancer with one subnet."),
  LBCapacityReservation: flag(boolean, "true", "Manage reserved capacity."),
  SubnetDiscoveryByReachability: flag(boolean, "true", "Classify subnets by their routes when none has a role tag."),
  EnhancedDefaultBehavior: flag(boolean, "false", "Turn mTLS and ALPN off when their annotations are absent."),
  EnableDefaultTagsLowPriority: flag(boolean, "false", "Let annotations win over `--default-tags`."),
  NLBGatewayAPI: flag(boolean, "true", "Make network load balancers for Gateways."),
  ALBGatewayAPI: flag(boolean, "true", "Make application load balancers for Gateways."),
  GatewayListenerSet: flag(boolean, "true", "Let ListenerSets add listeners to Gateways."),
  GlobalAcceleratorController: unsupportedFlag(boolean, noAccelerators, "false"),
  ALBTargetControlAgent: unsupportedFlag(boolean, "Ballast does not inject the target control sidecar.", "false"),
  EnableCertificateManagement: flag(
    boolean,
    "false",
    "Request certificates from ACM for the objects that ask for one.",
  ),
  IngressPlanAnnotation: unsupportedFlag(boolean, "Ballast writes no plan onto Ingresses.", "false"),
} satisfies Record<string, Flag<unknown>>;

export interface BalancingSettings {
  readonly cluster: string;
  readonly flag: ReaderOf<typeof balancingFlags>;
  readonly gate: ReaderOf<typeof balancingGates>;
}

/** 0 when drift is not checked. */
export const driftIntervalMs = ({ flag }: BalancingSettings): number =>
  Math.min(flag("drift-interval"), flag("sync-period") || Number.POSITIVE_INFINITY);
