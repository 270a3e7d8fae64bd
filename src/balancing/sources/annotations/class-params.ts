import { describeRef } from "../../../api/ref.ts";
import type { ClassParamsObject, ClassParamsSpec, KeyValues } from "../../model/cluster-view.ts";
import { ingressPrefix } from "../objects.ts";
import type { IngressValues } from "./ingress.ts";
import type { Layer } from "./reader.ts";

interface ClassParameter {
  readonly doc?: string;
  /** The annotation whose place it takes, and its value as that annotation would be written. */
  readonly replaces?: keyof IngressValues;
  readonly text?: (spec: ClassParamsSpec) => string | undefined;
}

const replacing = (replaces: keyof IngressValues, text: ClassParameter["text"], doc?: string): ClassParameter => ({
  replaces,
  text,
  doc,
});

const firstMember = "Only the class of the group's first member counts.";

export const classParameters: Readonly<Record<string, ClassParameter>> = {
  namespaceSelector: { doc: "The namespaces that may use the class. Without it, all may." },
  "group.name": replacing("group.name", (spec) => spec.group?.name),
  loadBalancerName: replacing("load-balancer-name", (spec) => spec.loadBalancerName),
  scheme: replacing("scheme", (spec) => spec.scheme),
  ipAddressType: replacing("ip-address-type", (spec) => spec.ipAddressType),
  "subnets.ids": replacing("subnets", (spec) => spec.subnets?.ids?.join()),
  "subnets.tags": { doc: "Tag keys with their allowed values. One matching subnet is chosen in each zone." },
  inboundCIDRs: replacing("inbound-cidrs", (spec) => spec.inboundCIDRs?.join()),
  prefixListsIDs: replacing("security-group-prefix-lists", (spec) => spec.prefixListsIDs?.join()),
  PrefixListsIDs: replacing(
    "security-group-prefix-lists",
    (spec) => spec.PrefixListsIDs?.join(),
    "The older spelling, read when the other is empty.",
  ),
  certificateArn: replacing("certificate-arn", (spec) => spec.certificateArn?.join()),
  sslPolicy: replacing("ssl-policy", (spec) => spec.sslPolicy),
  sslRedirectPort: replacing("ssl-redirect", (spec) => spec.sslRedirectPort),
  targetType: replacing("target-type", (spec) => spec.targetType, "It wins over a backend Service's annotation too."),
  wafv2AclArn: replacing("wafv2-acl-arn", (spec) => spec.wafv2AclArn),
  wafv2AclName: replacing("wafv2-acl-name", (spec) => spec.wafv2AclName),
  tags: { doc: "`{key, value}` pairs that win over annotated tags, key by key." },
  loadBalancerAttributes: { doc: `\`{key, value}\` pairs that win over annotated ones, key by key. ${firstMember}` },
  listeners: {
    doc: "`{protocol, port, listenerAttributes}`: attributes that win over annotated ones, key by key. Only the class of the first member on that port counts.",
  },
  "minimumLoadBalancerCapacity.capacityUnits": { doc: `Wins over every member's annotation. ${firstMember}` },
  "ipamConfiguration.ipv4IPAMPoolId": { doc: `Wins over every member's annotation. ${firstMember}` },
};

export function labelOfParameter(params: ClassParamsObject, field: string): string {
  return `spec.${field} of ${describeRef(params)}`;
}

export function recordOf(pairs: KeyValues | undefined): Record<string, string> {
  return Object.fromEntries((pairs ?? []).map(({ key, value }) => [key, value]));
}

/** Class parameters pass through the parsers of the annotations that they replace. */
export function classLayer(params: ClassParamsObject): Layer {
  const explicit = new Map<string, { field: string; raw: string }>();
  for (const [field, { replaces, text }] of Object.entries(classParameters)) {
    const [key, raw] = [`${ingressPrefix}${replaces}`, text?.(params.spec)];
    if (raw && !explicit.has(key)) explicit.set(key, { field, raw });
  }
  return {
    raw: (key) => explicit.get(key)?.raw,
    label: (key) => labelOfParameter(params, explicit.get(key)?.field ?? key),
  };
}

/** As the annotations that they replace, empty ones included. */
export function annotationsOfClass({ spec }: ClassParamsObject): Record<string, string> {
  const annotations: Record<string, string> = {};
  for (const { replaces, text } of Object.values(classParameters)) {
    const raw = text?.(spec);
    if (raw !== undefined) annotations[`${ingressPrefix}${replaces}`] ||= raw;
  }
  return annotations;
}
