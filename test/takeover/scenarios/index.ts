import { BatchCluster, type Environment, http, prefix, ScenarioBuilder, type Scenarios } from "../scenario-builder.ts";
import { bindings } from "./bindings.ts";
import { certificates, prepareIssuing } from "./certificates.ts";
import { edited } from "./edited.ts";
import { gatewayFaults } from "./gateway-faults.ts";
import { networkGateways } from "./gateway-network.ts";
import { gatewayRoutes } from "./gateway-routes.ts";
import { gatewaySettings, gatewaysUnderFlags } from "./gateway-settings.ts";
import { ingressBalancers } from "./ingress-balancers.ts";
import { ingressRules } from "./ingress-rules.ts";
import { ingressSecurity } from "./ingress-security.ts";
import { services } from "./services.ts";

/** Scenarios that run side by side, under one set of flags. */
export interface Batch {
  readonly name: string;
  /** Gives the flags of both controllers. */
  readonly prepare?: (environment: Environment) => string[];
  readonly scenarios: Scenarios;
}

const udp = { name: "udp", port: 80, targetPort: 8080, protocol: "UDP" };

const otherDefaults: Batch = {
  name: "other-defaults",
  prepare: () => [
    "--default-target-type=ip",
    "--default-load-balancer-scheme=internet-facing",
    "--default-ssl-policy=ELBSecurityPolicy-TLS13-1-2-2021-06",
    "--default-tags=env=test,team=platform",
    "--external-managed-tags=billing",
    "--enable-backend-security-group=false",
    "--feature-gates=EnableTCPUDPListener=true,EnhancedDefaultBehavior=true",
  ],
  scenarios: {
    "flags-ingress"(s) {
      s.app();
      s.ingress({ "certificate-arn": s.certificate, tags: "team=shop,cost=1" });
    },
    "flags-default-class"(s) {
      s.app();
      s.ingress({}, s.ingressClass({ tags: [{ key: "team", value: "class" }] }, { isDefault: true }));
    },
    "flags-frontend"(s) {
      s.app();
      s.ingress({ scheme: "internal", "enable-frontend-nlb": "true" });
    },
    "flags-service"(s) {
      s.nlb({ "additional-resource-tags": "team=edge" }, { ports: [http, udp] });
      s.nlb({ "ssl-cert": s.certificate }, { name: "tls" });
    },
  },
};

const olderHabits: Batch = {
  name: "older-habits",
  prepare({ aws, network }) {
    for (const subnet of [...network.publicSubnets, ...network.privateSubnets]) subnet.tags = {};
    const gates = ["NLBSecurityGroup", "NLBHealthCheckAdvancedConfig", "ListenerRulesTagging"];
    return [
      `--backend-security-group=${aws.ec2.addSecurityGroup({ vpcId: network.vpc.id, name: "backend" }).id}`,
      "--enable-manage-backend-security-group-rules",
      "--disable-restricted-sg-rules",
      "--default-tags=team=platform",
      `--feature-gates=${gates.map((gate) => `${gate}=false`).join(",")},EnableDefaultTagsLowPriority=true`,
    ];
  },
  scenarios: {
    "untagged-subnets"(s) {
      s.app();
      s.app("api");
      s.ingress({ scheme: "internet-facing", tags: "team=shop" }, { paths: [prefix("/api", "api"), prefix("/")] });
      s.ingress({ "target-type": "ip" }, { name: "inner" });
    },
    "own-backend-group"(s) {
      s.app();
      s.ingress({ "security-groups": s.securityGroup() });
    },
    "nlb-older-checks"(s) {
      s.nlb({ "nlb-target-type": "ip", "healthcheck-protocol": "HTTP", "healthcheck-timeout": "7" });
      s.nlb({}, { name: "local", spec: { externalTrafficPolicy: "Local" } });
    },
  },
};

/** Those that release 6039a59 could serve too. */
export const releasedBatches: readonly Batch[] = [
  {
    name: "defaults",
    scenarios: { ...ingressRules, ...ingressSecurity, ...ingressBalancers, ...services, ...bindings },
  },
  { name: "edited", scenarios: edited },
  otherDefaults,
  olderHabits,
];

const gatewayFlags: Batch = {
  name: "gateway-flags",
  prepare: (environment) => [...(otherDefaults.prepare?.(environment) ?? []), "--disable-restricted-sg-rules"],
  scenarios: gatewaysUnderFlags,
};

export const gatewayBatches: readonly Batch[] = [
  { name: "gateways", scenarios: { ...gatewayRoutes, ...gatewaySettings, ...networkGateways, ...gatewayFaults } },
  gatewayFlags,
];

export const batches: readonly Batch[] = [
  ...releasedBatches,
  { name: "certificates", prepare: prepareIssuing, scenarios: certificates },
  ...gatewayBatches,
];

/** Sets the batch up in AWS, and gives the batch's flags and objects. */
export function stageBatch(batch: Batch, environment: Environment) {
  const flags = batch.prepare?.(environment) ?? [];
  const cluster = new BatchCluster(environment);
  for (const [name, write] of Object.entries(batch.scenarios)) write(new ScenarioBuilder(name, cluster));
  return { flags, objects: cluster.objects, edits: cluster.edits };
}
