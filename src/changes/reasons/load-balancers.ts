import type { ReasonEntry } from "./entry.ts";

/** What happens while a load balancer is created, changed or deleted. */
export const loadBalancerReasons = {
  BackendNotHealthy: {
    severity: "Waiting",
    on: ["Ingress", "Service", "Route"],
    cause: "A new target group has no healthy target yet, so the backend that it replaces keeps serving.",
    remedy: "Check its pods and health check, or set `ballast/allow-downtime=true` to switch regardless.",
  },
  BindingNotDeleted: {
    severity: "Waiting",
    on: ["Ingress", "Service", "Gateway"],
    cause: "A generated TargetGroupBinding is still being deleted, which holds up its target group.",
    remedy: "Describe the binding to see why.",
  },
  CertificateExpiring: {
    severity: "Warning",
    on: ["Ingress", "Service", "Gateway", "Route"],
    cause: "A listener's certificate has under 14 days, and under a fifth of its life, left.",
    remedy: "Renew it, import it again, or name another.",
  },
  CertificateInUse: {
    severity: "Waiting",
    on: ["Ingress", "Gateway"],
    cause: "A certificate that Ballast imported or requested is no longer needed, and something else still uses it.",
    remedy: "Give what the message names another certificate.",
  },
  CertificateNotIssued: {
    severity: "Failed",
    on: ["Ingress", "Gateway"],
    cause:
      "A host has no public hosted zone in Route 53, or ACM has refused its certificate, or has not issued it within 30 minutes.",
    remedy: "Create or delegate the zone, or follow the message.",
  },
  DeletionHeld: {
    severity: "Held",
    on: ["Ingress", "Service", "Gateway"],
    cause:
      "A load balancer or its rules would be deleted after what may be a mistake: a class that nothing defines, or more deletions than `--max-deletion-burst`. Or a Gateway's routes or settings went with their CRD.",
    remedy: "Correct the object, or set `ballast/confirm-deletion=true` on it.",
  },
  DeletionProtected: {
    severity: "Held",
    on: ["Ingress", "Service", "Gateway"],
    cause: "The load balancer has deletion protection, so it stays and keeps serving.",
    remedy: "Put `deletion_protection.enabled=false` in the object's load balancer attributes.",
  },
  Draining: {
    severity: "Waiting",
    on: ["Ingress", "Service", "Gateway"],
    cause: "A target group that is no longer needed is still draining.",
    remedy: "Wait: it is deleted after its deregistration delay and `--min-target-group-drain-time`.",
  },
  DriftCheckFailed: {
    severity: "Failed",
    on: ["Lease"],
    cause: "The periodic listing of load balancers has failed twice in a row, as when credentials have expired.",
    remedy: "Follow the message, which quotes the error.",
  },
  DriftDetected: {
    severity: "Warning",
    on: ["Ingress", "Service", "TargetGroupBinding", "Gateway"],
    cause: "Someone else changed a resource in AWS, and `--drift-repair=report` leaves it so.",
    remedy: "Undo the change in AWS, edit the object to apply it again, or run with `--drift-repair=repair`.",
  },
  DriftRepaired: {
    severity: "Warning",
    on: ["Ingress", "Service", "TargetGroupBinding", "Gateway", "Route"],
    cause: "Someone else changed or deleted a resource, and Ballast put it back.",
    remedy: "Make the change on the Kubernetes object instead, and find the other writer in CloudTrail.",
  },
  FailedDeployModel: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway", "Route"],
    cause: "A call to AWS or to the API server failed while the object was being reconciled.",
    remedy: "Follow the message, which quotes the error; Ballast keeps retrying.",
  },
  ForeignRule: {
    severity: "Warning",
    on: ["Service", "Gateway"],
    cause: "Someone else added rules to a listener of the Service's NLB. They are left as they are.",
    remedy: "Delete them in AWS, unless you want them.",
  },
  ForeignListenerRemoved: {
    severity: "Normal",
    on: ["Ingress", "Service", "Gateway"],
    cause: "Ballast removed a listener that someone else had added to its load balancer.",
    remedy: "Set `ballast/keep-foreign-listeners=true` to keep such listeners.",
  },
  FirstTargetHealthy: {
    severity: "Normal",
    on: ["Ingress", "Service", "Gateway"],
    cause: "A new load balancer has its first healthy target, so it can serve.",
  },
  LoadBalancerActive: {
    severity: "Normal",
    on: ["Ingress", "Service", "Gateway"],
    cause: "AWS has provisioned a new load balancer. Its targets' first health checks follow.",
  },
  LoadBalancerFailed: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway"],
    cause: "AWS could not set up the load balancer.",
    remedy: "Fix the cause that the message quotes, and delete the load balancer so that Ballast creates another.",
  },
  LoadBalancerImpaired: {
    severity: "Waiting",
    on: ["Ingress", "Service", "Gateway"],
    cause: "The load balancer routes traffic, but AWS cannot scale it, as when a subnet has run out of addresses.",
    remedy: "Free addresses in its subnets, or name other subnets.",
  },
  NameTaken: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway", "Route"],
    cause: "A load balancer or target group of the name that the object needs exists, and belongs to someone else.",
    remedy: "Choose another name, or delete the other resource.",
  },
  NodeRulesPending: {
    severity: "Waiting",
    on: ["Ingress", "Service", "Gateway"],
    cause: "The load balancer keeps its former security groups until the targets' security groups admit the new ones.",
    remedy: "Describe the TargetGroupBinding that the message names.",
  },
  OrphanedResources: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway"],
    cause: "An Ingress, Service or Gateway is gone, but its resources in AWS are not.",
    remedy: "Create the object again to adopt them, delete them by hand, or run with `--delete-orphans`.",
  },
  Overlapping: {
    severity: "Warning",
    on: ["Ingress", "Service", "Gateway", "Route"],
    cause: "The former load balancer keeps serving while DNS moves to the new one.",
    remedy: "Wait for `--replacement-overlap`, or set `ballast/allow-downtime=true`.",
  },
  OwnedElsewhere: {
    severity: "Held",
    on: ["Ingress", "Service", "Gateway"],
    cause:
      "The object's target group is in another VPC, or is not tagged for this cluster and object, so nothing is changed.",
    remedy: "Correct `--cluster-name` or `--aws-vpc-id`, or put the ownership tags back.",
  },
  Paused: {
    severity: "Held",
    on: ["Ingress", "Service", "TargetGroupBinding", "Gateway", "Route"],
    cause:
      "Changes are held by `--paused`, by the `ballast/paused` annotation, or by `gateway.k8s.aws/dry-run` on a new Gateway.",
    remedy: "Remove the flag or the annotation.",
  },
  Propagating: {
    severity: "Waiting",
    on: ["Ingress", "Service", "Gateway"],
    cause: "New client ranges, a new security group or a new address wait for the load balancer's latest rules.",
    remedy: "Wait two minutes. After that, see what the object's other Warnings say holds up its rules.",
  },
  Provisioning: {
    severity: "Waiting",
    on: ["Ingress", "Service", "Gateway"],
    cause: "AWS is taking longer than usual to provision the load balancer.",
    remedy: "Wait, and check its state in the EC2 console.",
  },
  ProvisioningLoadBalancer: {
    severity: "Normal",
    on: ["Ingress", "Service", "Gateway"],
    cause: "Ballast has created a load balancer, and AWS is provisioning it.",
  },
  ReplacementHeld: {
    severity: "Held",
    on: ["Ingress", "Service", "Gateway", "Route"],
    cause:
      "An edit needs a new load balancer, and the replacement needs confirmation, as when a fixed name or address forbids overlap.",
    remedy: "Undo the edit, or set what the message names, such as `ballast/allow-downtime=true`.",
  },
  ReplacingLoadBalancer: {
    severity: "Normal",
    on: ["Ingress", "Service", "Gateway"],
    cause: "The object is moving to a new load balancer, which has another DNS name.",
    remedy: "Update any DNS record that does not follow the object's status.",
  },
  SecurityGroupInUse: {
    severity: "Waiting",
    on: ["Ingress", "Service", "Gateway"],
    cause:
      "A security group that is no longer needed cannot be deleted, because a rule or a network interface still uses it.",
    remedy: "Remove the rule that the message names, or wait for AWS to release the interfaces.",
  },
  StateNotStored: {
    severity: "Warning",
    on: ["Ingress", "Service", "Gateway"],
    cause: "Ballast could not write its record of the load balancer, so a restart would forget what it set.",
    remedy: "Let Ballast create, update and delete ConfigMaps in its namespace.",
  },
  Tagging: {
    severity: "Waiting",
    on: ["Ingress", "Service", "Gateway"],
    cause: "Many resources need new tags, which are written in batches so that other changes are not held up.",
    remedy: "Wait.",
  },
  SuccessorNotReady: {
    severity: "Waiting",
    on: ["Ingress", "Service", "Gateway"],
    cause: "A replacement load balancer cannot serve yet, so the old one stays published.",
    remedy: "Check the pods and health checks.",
  },
  UnidentifiedResource: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway"],
    cause: "A resource has the object's ownership tags but lacks its resource tag, so nothing is changed.",
    remedy: "Put that tag back, or remove the resource's other ownership tags.",
  },
  WebAclNotAttached: {
    severity: "Failed",
    on: ["Ingress", "Gateway"],
    cause: "A new load balancer's address is not published, because its web ACL is not attached.",
    remedy: "Fix what the object's other Warning names, or remove the web ACL annotation.",
  },
} as const satisfies Record<string, ReasonEntry>;
