// Upstream's three kinds that configure Gateways, as the API server sends them.

import { defineResource, type Resource } from "./resources.ts";
import type { KubeObject, LabelSelector, Labels } from "./wire.ts";

export const configurationGroup = "gateway.k8s.aws";

export type KeyValue = { key: string; value: string };

export interface ListenerConfiguration {
  protocolPort: string;
  defaultCertificate?: string;
  certificates?: string[];
  sslPolicy?: string;
  alpnPolicy?: string;
  targetGroupStickiness?: boolean;
  mutualAuthentication?: {
    mode: "off" | "passthrough" | "verify";
    trustStore?: string;
    ignoreClientCertificateExpiry?: boolean;
    advertiseTrustStoreCaNames?: "on" | "off";
  };
  listenerAttributes?: KeyValue[];
  quicEnabled?: boolean;
}

export interface SubnetConfiguration {
  identifier?: string;
  eipAllocation?: string;
  privateIPv4Allocation?: string;
  ipv6Allocation?: string;
  sourceNatIPv6Prefix?: string;
}

export interface LoadBalancerConfigurationSpec {
  mergingMode?: "prefer-gateway" | "prefer-gateway-class";
  loadBalancerName?: string;
  scheme?: "internal" | "internet-facing";
  ipAddressType?: "ipv4" | "dualstack" | "dualstack-without-public-ipv4";
  enforceSecurityGroupInboundRulesOnPrivateLinkTraffic?: string;
  customerOwnedIpv4Pool?: string;
  ipv4IPAMPoolId?: string;
  loadBalancerSubnets?: SubnetConfiguration[];
  loadBalancerSubnetsSelector?: Record<string, string[]>;
  listenerConfigurations?: ListenerConfiguration[];
  disableSecurityGroup?: boolean;
  securityGroups?: string[];
  securityGroupPrefixes?: string[];
  sourceRanges?: string[];
  loadBalancerAttributes?: KeyValue[];
  tags?: Labels;
  enableICMP?: boolean;
  manageBackendSecurityGroupRules?: boolean;
  minimumLoadBalancerCapacity?: { capacityUnits: number };
  wafV2?: { webACL: string };
  shieldConfiguration?: { enabled?: boolean };
  defaultTargetGroupConfiguration?: { name: string };
}

export interface HealthCheckConfiguration {
  healthCheckInterval?: number;
  healthCheckTimeout?: number;
  healthyThresholdCount?: number;
  unhealthyThresholdCount?: number;
  healthCheckPath?: string;
  healthCheckPort?: string;
  healthCheckProtocol?: "HTTP" | "HTTPS" | "TCP";
  matcher?: { httpCode?: string; grpcCode?: string };
}

export interface TargetGroupProperties {
  targetGroupName?: string;
  ipAddressType?: "ipv4" | "ipv6";
  healthCheckConfig?: HealthCheckConfiguration;
  nodeSelector?: LabelSelector;
  targetGroupAttributes?: KeyValue[];
  targetType?: "instance" | "ip";
  protocol?: string;
  protocolVersion?: "HTTP1" | "HTTP2" | "GRPC";
  targetControlPort?: number;
  enableMultiCluster?: boolean;
  tags?: Labels;
}

export interface TargetGroupConfigurationSpec {
  targetReference?: { group?: string; kind?: string; name: string };
  defaultConfiguration?: TargetGroupProperties;
  routeConfigurations?: {
    routeIdentifier: { kind?: string; namespace?: string; name?: string };
    targetGroupProps: TargetGroupProperties;
  }[];
}

export interface LoginConfiguration {
  scope?: string;
  authenticationRequestExtraParams?: Labels;
  onUnauthenticatedRequest?: "authenticate" | "deny" | "allow";
  sessionCookieName?: string;
  sessionTimeout?: number;
}

export interface ActionConfiguration {
  type: string;
  forwardConfig?: { targetGroupStickinessConfig?: { enabled?: boolean; durationSeconds?: number } };
  redirectConfig?: { query?: string };
  fixedResponseConfig?: { statusCode: number; contentType?: string; messageBody?: string };
  authenticateCognitoConfig?: LoginConfiguration & {
    userPoolArn: string;
    userPoolClientId: string;
    userPoolDomain: string;
  };
  authenticateOIDCConfig?: LoginConfiguration & {
    issuer: string;
    authorizationEndpoint: string;
    tokenEndpoint: string;
    userInfoEndpoint: string;
    secret: { name: string };
  };
  jwtValidationConfig?: {
    issuer: string;
    jwksEndpoint: string;
    additionalClaims?: { format: string; name: string; values: string[] }[];
  };
}

export interface ListenerRuleConfigurationSpec {
  actions?: ActionConfiguration[];
  conditions?: { field: string; sourceIPConfig?: { values: string[] }; matchIndexes?: number[] }[];
  tags?: Labels;
}

export interface Configuration<Spec> extends KubeObject {
  spec?: Spec;
  /** Only a ListenerRuleConfiguration's is ever written. */
  status?: { accepted?: boolean; message?: string; observedGeneration?: number };
}

function kind<Spec>(name: string): Resource<Configuration<Spec>> {
  const plural = `${name.toLowerCase()}s`;
  return defineResource({ apiVersion: `${configurationGroup}/v1`, kind: name, plural, namespaced: true });
}

export const loadBalancerConfigurations = kind<LoadBalancerConfigurationSpec>("LoadBalancerConfiguration");
export const targetGroupConfigurations = kind<TargetGroupConfigurationSpec>("TargetGroupConfiguration");
export const listenerRuleConfigurations = kind<ListenerRuleConfigurationSpec>("ListenerRuleConfiguration");
