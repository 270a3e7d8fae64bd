import type { ReasonEntry } from "./entry.ts";

/** Targets, readiness gates and admission. A generated binding's problem is also raised on its Ingress or Service. */
export const targetReasons = {
  AddressFamilyMismatch: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "The Service has no endpoints of the target group's address family.",
    remedy: "Bind a target group of the Service's family, or make the Service dual-stack.",
  },
  EndpointNotRegistered: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause:
      "An endpoint of a Service without a selector is a public address or a DNS name, or the binding served without it before.",
    remedy: "List private IP addresses, or set `ballast/address-targets=true` on the Service, as the message says.",
  },
  FailedCleanup: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "A call failed while a deleted binding's targets or security group rules were being removed.",
    remedy: "Follow the message, which quotes the error; Ballast keeps retrying.",
  },
  FailedNetworkReconcile: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause:
      "The security group rules for the targets cannot be worked out or written, as when not exactly one group of an interface is tagged for the cluster.",
    remedy: "Correct the tags or `spec.networking` as the message describes.",
  },
  FailedReconcile: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "A call to AWS or to the API server failed while the binding was being reconciled.",
    remedy: "Follow the message, which quotes the error; Ballast keeps retrying.",
  },
  FailedUpdateCheckpoint: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause:
      "The checkpoint annotation that upstream left on the binding could not be cleared, which matters only after a rollback.",
    remedy: "Follow the message, which quotes the error.",
  },
  InvalidBinding: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "The binding's spec is invalid, or contradicts its target group.",
    remedy: "Correct the field that the message names.",
  },
  NoNodePort: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "The target type is `instance`, and the Service's port has no node port.",
    remedy: "Give the Service node ports, or use the target type `ip`.",
  },
  PodsWithoutGate: {
    severity: "Normal",
    on: ["TargetGroupBinding"],
    cause: "Some target pods lack the binding's readiness gate, as when they started before it existed.",
    remedy: "Restart their workload.",
  },
  ReadinessGateClosed: {
    severity: "Waiting",
    on: ["Pod", "TargetGroupBinding"],
    cause: "A pod's containers are ready, and its readiness gate has stayed closed. The message has AWS's reason.",
    remedy: "Follow the message, which says why the pod's target is not healthy.",
  },
  ReadinessGateMissed: {
    severity: "Warning",
    on: ["Pod"],
    cause: "The pod was created without passing Ballast's webhook, so it has no readiness gate.",
    remedy: "Delete the pod so that it is replaced.",
  },
  ReadinessGateOpenedEarly: {
    severity: "Warning",
    on: ["Pod", "TargetGroupBinding"],
    cause:
      "A readiness gate opened before the pod's first health check, because the target group had no healthy target, and the pod is not healthy.",
    remedy: "Check the pod and the target group's health check.",
  },
  ServiceClassMissed: {
    severity: "Failed",
    on: ["Service"],
    cause:
      "The Service became a LoadBalancer without passing Ballast's webhook, so it has no class and is left to the cloud provider.",
    remedy: "Create the Service again with the `loadBalancerClass` that the message names.",
  },
  TargetGroupAlreadyBound: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "Another binding fills the same target group, or did before this one.",
    remedy: "Set `spec.multiClusterTargetGroup` on both, or delete one.",
  },
  TargetGroupChanged: {
    severity: "Warning",
    on: ["TargetGroupBinding"],
    cause: "The binding now names another target group, and the former one's targets stay registered.",
    remedy: "Deregister them, or bind that group again.",
  },
  TargetGroupContested: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "Someone else keeps registering targets that Ballast keeps deregistering.",
    remedy: "If another cluster shares the group, set `spec.multiClusterTargetGroup` in every cluster's binding.",
  },
  TargetGroupNameIgnored: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "`spec.targetGroupName` names another target group than `spec.targetGroupARN`, which wins.",
    remedy: "Remove `spec.targetGroupName`. For the other target group, create another binding.",
  },
  TargetGroupNotFound: {
    severity: "Failed",
    on: ["TargetGroupBinding", "Service"],
    cause: "The binding's target group does not exist in AWS.",
    remedy: "Correct the binding, or delete it.",
  },
  TargetLimitReached: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "Some pods are not registered, because the target group has reached `--max-targets-per-target-group`.",
    remedy: "Raise that flag, or run fewer pods.",
  },
  TargetListForbidden: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "Ballast may not use the ConfigMap that lists this cluster's targets in a multi-cluster target group.",
    remedy: "Add the namespace to the chart's `rbac.multiClusterNamespaces`.",
  },
  TargetRefused: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "AWS refuses to register some targets.",
    remedy: "Follow the message, which quotes AWS's error.",
  },
  TargetsKept: {
    severity: "Failed",
    on: ["TargetGroupBinding"],
    cause: "The binding now selects no target that could serve, so its earlier targets stay registered.",
    remedy: "Check `spec.serviceRef` and the selectors.",
  },
  ZoneNotServed: {
    severity: "Failed",
    on: ["TargetGroupBinding", "Pod"],
    cause: "Pods are, or will be, in a zone where their load balancer has no subnet, so they get no traffic.",
    remedy: "Add a subnet of that zone to the load balancer, or keep the pods out of it.",
  },
} as const satisfies Record<string, ReasonEntry>;
