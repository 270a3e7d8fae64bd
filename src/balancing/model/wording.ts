// Where a user sets each thing, for the remedies of code that serves every source.

import type { SourceName } from "./stack-id.ts";

export interface Wording {
  readonly scheme: string;
  readonly targetType: string;
  readonly nodeSelector: string;
  readonly securityGroups: string;
  readonly webAcl: string;
  readonly balancerAttributes: string;
  /** Of the sentence "no ... sets". */
  readonly setter: string;
  stateWebAcl(arn: string): string;
  stateMutualTls(ports: readonly number[]): string;
}

const byAnnotations: Wording = {
  scheme: "the scheme annotation",
  targetType: "the target type annotation",
  nodeSelector: "the annotation target-node-labels",
  securityGroups: "the security-groups annotation",
  webAcl: "the web ACL annotation",
  balancerAttributes: "this object's load balancer attributes",
  setter: "annotation",
  stateWebAcl: (arn) => `Set wafv2-acl-arn to ${arn}, or to none.`,
  stateMutualTls: (ports) =>
    `Set mutual-authentication to what the new one should have, or to ${JSON.stringify(ports.map((port) => ({ port, mode: "off" })))}.`,
};

const ofGateway = "the Gateway's LoadBalancerConfiguration";
const ofService = "the Service's TargetGroupConfiguration";

const byConfigurations: Wording = {
  scheme: `scheme in ${ofGateway}`,
  targetType: `targetType in ${ofService}`,
  nodeSelector: `nodeSelector in ${ofService}`,
  securityGroups: `securityGroups from ${ofGateway}`,
  webAcl: `wafV2 from ${ofGateway}`,
  balancerAttributes: `loadBalancerAttributes of ${ofGateway}`,
  setter: "LoadBalancerConfiguration",
  stateWebAcl: (arn) => `Set wafV2.webACL in ${ofGateway} to ${arn}, or detach the web ACL in AWS.`,
  stateMutualTls: (ports) =>
    `In ${ofGateway}, give mutualAuthentication the mode that the new one should have on port ${ports.join(" and ")}.`,
};

export const wordingOf: Readonly<Record<SourceName, Wording>> = {
  ingress: byAnnotations,
  service: byAnnotations,
  "alb-gateway": byConfigurations,
  "nlb-gateway": byConfigurations,
};
