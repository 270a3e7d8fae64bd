import type { ReasonEntry } from "./entry.ts";

/** What is wrong with an Ingress or Service as it is written. */
export const manifestReasons = {
  ActionNotFound: {
    severity: "Failed",
    on: ["Ingress"],
    cause: "A backend names an action that has no `actions.` annotation.",
    remedy: "Add the annotation, or correct the backend's name.",
  },
  AccessNarrowed: {
    severity: "Warning",
    on: ["Ingress"],
    cause: "Another member of the IngressGroup set a shared value that narrows who can reach this Ingress.",
    remedy: "If that is not meant for this Ingress, move it to another group, and set that value on it.",
  },
  AuthenticationSkipped: {
    severity: "Failed",
    on: ["Ingress", "Route"],
    cause: "A live HTTP listener serves the Ingress without its authentication, which only HTTPS listeners can check.",
    remedy: "Set `ssl-redirect`, or put only HTTPS in `listen-ports`.",
  },
  BackendNotFound: {
    severity: "Failed",
    on: ["Ingress", "Service", "TargetGroupBinding", "Route"],
    cause: "A backend names a Service or Service port that does not exist.",
    remedy: "Create it, or correct the name.",
  },
  CertificateNotFound: {
    severity: "Failed",
    on: ["Ingress", "Gateway", "ListenerSet", "Route"],
    cause: "An HTTPS listener needs a certificate, and ACM has no issued one for the host, or no host is named.",
    remedy: "Request or import a certificate, or name one in `certificate-arn`.",
  },
  CertificateNotImported: {
    severity: "Failed",
    on: ["Ingress", "Gateway"],
    cause:
      "A TLS Secret is missing, or holds what ACM or the load balancer cannot use. A certificate that was imported from it before keeps serving.",
    remedy: "Create or correct the Secret as the message describes.",
  },
  ChangeHeld: {
    severity: "Held",
    on: ["Ingress", "Service", "Gateway", "Route", "LoadBalancerConfiguration"],
    cause:
      "An edit would change access or routing as a side effect, or Ballast reads a value differently from how it was last applied.",
    remedy: "Make the edit that the message names.",
  },
  FactUnreadable: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway", "Route"],
    cause: "Something that the object depends on could not be read, such as subnets, certificates or a Secret.",
    remedy: "Grant the permission that the message names, or wait for Ballast's retry.",
  },
  ForbiddenAnnotation: {
    severity: "Failed",
    on: ["Ingress", "Service"],
    cause: "A flag or feature gate forbids an annotation or a value that the object uses.",
    remedy: "Change the object, or change the flag or gate that the message names.",
  },
  GroupConflict: {
    severity: "Failed",
    on: ["Ingress"],
    cause: "Two members of an IngressGroup disagree on a value that the whole load balancer shares.",
    remedy: "Make the members agree, or move one to another group.",
  },
  IneffectiveAnnotation: {
    severity: "Warning",
    on: ["Ingress", "Service", "Gateway", "Route"],
    cause: "An annotation is valid but has no effect, for example because it names a port that does not exist.",
    remedy: "Correct the annotation, or remove it.",
  },
  IneffectiveConfiguration: {
    severity: "Warning",
    on: ["LoadBalancerConfiguration", "TargetGroupConfiguration", "ListenerRuleConfiguration", "Gateway", "Route"],
    cause: "A field is valid but has no effect, for example because it names a listener that does not exist.",
    remedy: "Correct or remove the field that the message names.",
  },
  InvalidAnnotation: {
    severity: "Failed",
    on: ["Ingress", "Service", "TargetGroupBinding", "Pod", "Node"],
    cause: "An annotation's value cannot be read, or contradicts another setting.",
    remedy: "Correct the value as the message describes.",
  },
  InvalidClass: {
    severity: "Failed",
    on: ["Ingress", "Service"],
    cause:
      "No controller serves the object's class, or its IngressClassParams is missing or invalid, or does not admit it. It is only a `Warning` on an Ingress that may be meant for another controller.",
    remedy: "Correct the class or its parameters, or name another class.",
  },
  InvalidConfiguration: {
    severity: "Failed",
    on: ["LoadBalancerConfiguration", "TargetGroupConfiguration", "ListenerRuleConfiguration", "Gateway", "Route"],
    cause: "A field's value cannot be read, or contradicts another setting. What depends on it stays as it is in AWS.",
    remedy: "Correct the field that the message names.",
  },
  InvalidPort: {
    severity: "Failed",
    on: ["Ingress", "Service", "Route"],
    cause:
      "A port has a protocol, or a target port, that the load balancer cannot serve. It is a `Warning` where a port lists TCP and UDP, and the first is served.",
    remedy: "Correct the Service's port as the message describes.",
  },
  InvalidRule: {
    severity: "Failed",
    on: ["Ingress", "Route"],
    cause: "A path, condition, filter or backend cannot be written as a listener rule.",
    remedy: "Correct the rule that the message names.",
  },
  NoUsableSubnets: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway", "LoadBalancerConfiguration"],
    cause: "Too few subnets are named or can be discovered for the load balancer.",
    remedy:
      "Name subnets in the `subnets` annotation, or tag one in each zone with `kubernetes.io/role/elb` or `kubernetes.io/role/internal-elb`.",
  },
  QuotaExceeded: {
    severity: "Failed",
    on: ["Ingress", "Gateway", "ListenerSet", "Route"],
    cause:
      "With this Ingress, route or listener the load balancer would exceed a quota, such as rules or certificates.",
    remedy:
      "Move Ingresses to another group or routes and listeners to another Gateway, or ask AWS for more with the command in the message.",
  },
  ReferenceNotFound: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway", "Route"],
    cause:
      "An annotation names a subnet, security group, target group, web ACL, trust store or Secret that does not exist.",
    remedy: "Create it, or correct the name.",
  },
  SchemeDefaulted: {
    severity: "Warning",
    on: ["Service"],
    cause:
      "The Service has `aws-load-balancer-type: nlb` and no scheme, so its load balancer is internal, where the cloud provider's would be public.",
    remedy: "Set `aws-load-balancer-scheme` to `internal` or `internet-facing`.",
  },
  TlsNotServed: {
    severity: "Failed",
    on: ["Ingress"],
    cause:
      "The Ingress has `spec.tls` and no HTTPS port, so it is served only over HTTP. It is only a `Warning` where `listen-ports` is set, and for a host that the named certificates do not cover.",
    remedy:
      "Set `ballast/import-certificates=true` to serve its Secrets. Or put a certificate in ACM and HTTPS in `listen-ports`, or remove `spec.tls`.",
  },
  UnknownAnnotation: {
    severity: "Warning",
    on: ["Ingress", "Service"],
    cause:
      "Ballast does not know an annotation's key and ignores it, unless it looks like a misspelling of a key that restricts access or claims a Service: then the object is not applied, and is `Failed`.",
    remedy: "Correct the key, or remove it.",
  },
  UnreachableRule: {
    severity: "Warning",
    on: ["Ingress", "Route"],
    cause:
      "A rule can never match, because an earlier rule or a redirect takes all of its requests, or its prefix ends in `*`.",
    remedy: "Reorder or narrow the rules, or remove this one.",
  },
  Unsupported: {
    severity: "Failed",
    on: ["Pod", "Namespace"],
    cause: "A label requests QUIC server IDs or the target control sidecar, which Ballast does not inject.",
    remedy: "Remove the label, or serve these pods with the AWS Load Balancer Controller.",
  },
  UnsupportedFeature: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway"],
    cause:
      "An annotation or field needs a feature that Ballast lacks, so the object's AWS resources are left as they are.",
    remedy: "Remove it, or have another controller serve the object.",
  },
} as const satisfies Record<string, ReasonEntry>;
