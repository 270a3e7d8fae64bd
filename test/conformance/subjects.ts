// The two controllers that can be put through the suite, and what is expected of each.
import { noRateLimits, startUpstreamLbc } from "../../bench/support/upstream-lbc.ts";
import certificatesPolicy from "../../charts/ballast/iam/certificates.json" with { type: "json" };
import { waitFor } from "../../sandbox/host/wait.ts";
import type { Sandbox, SandboxOptions } from "../../sandbox/index.ts";
import { applyManifests } from "../../sandbox/manifests.ts";
import { packagePath } from "../../src/common/package-path.ts";
import { enforcePolicies, limitAsTheChartDoes } from "../support/chart.ts";
import { limits } from "./limits.ts";
import type { Expectations } from "./score.ts";
import type { Test } from "./suite.ts";

export interface Subject extends Expectations {
  /** What it supports, unless its class's status says. */
  readonly features?: readonly string[];
  readonly crds: string;
  readonly aws?: SandboxOptions["aws"];
  /** Whether the test is one for it, to pass or to skip. */
  takes(test: Test): boolean;
  /** Starts it, with an accepted GatewayClass of `className`. */
  start(sandbox: Sandbox): Promise<{ stop(): Promise<unknown> }>;
}

export const className = "conformance";

/**
 * Its configuration names a default certificate. Without one, upstream could not start the suite, which waits for an
 * HTTPS Gateway. And three tests want a listener programmed whose only Secret names no domain, which ELB refuses.
 */
async function addClass({ aws, kube }: Sandbox, controllerName: string): Promise<void> {
  const { arn } = aws.acm.addCertificate({ domains: ["default.invalid"] });
  const listenerConfigurations = [{ protocolPort: "HTTPS:443", defaultCertificate: arn }];
  const [kind, metadata] = ["LoadBalancerConfiguration", { namespace: "default", name: className }];
  const manifest = { apiVersion: "gateway.networking.k8s.io/v1", kind: "GatewayClass", metadata: { name: className } };
  await applyManifests(kube, [
    { apiVersion: "gateway.k8s.aws/v1", kind, metadata, spec: { listenerConfigurations } },
    { ...manifest, spec: { controllerName, parametersRef: { group: "gateway.k8s.aws", kind, ...metadata } } },
  ]);
  const isAccepted = async (): Promise<boolean> => {
    const { status } = await kube.get({ ...manifest, plural: "gatewayclasses", namespaced: false }, manifest.metadata);
    return status?.conditions?.some(({ type, status }) => type === "Accepted" && status === "True");
  };
  await waitFor("the GatewayClass to be accepted", isAccepted);
}

export const ballast: Subject = {
  skips: limits,
  targets: { "HTTP core": 36, "HTTP extended": 24, "TCP core": 19, "UDP core": 20, "TLS core": 19, "GRPC core": 11 },
  crds: packagePath("charts", "ballast", "crds"),
  takes: () => true,
  async start(sandbox) {
    // The suite deletes Gateways by the dozen.
    const flags = ["--controllers=load-balancers", "--max-deletion-burst=0"];
    const controller = await sandbox.newController({ flags, env: await limitAsTheChartDoes(sandbox) });
    enforcePolicies(sandbox, certificatesPolicy.Statement);
    await controller.start();
    await addClass(sandbox, "ballast/gateway");
    return controller;
  },
};

/** As in the report of v3.5.0. */
const upstreamFeatures = [
  "Gateway",
  "HTTPRoute",
  "ReferenceGrant",
  "HTTPRouteDestinationPortMatching",
  "HTTPRouteMethodMatching",
  "HTTPRouteParentRefPort",
  "HTTPRoutePortRedirect",
  "ListenerSet",
];

export function upstream(binary: string, crds: string): Subject {
  return {
    skips: {
      "It takes no certificates from Secrets.": [
        "GatewayInvalidTLSConfiguration",
        "GatewaySecretInvalidReferenceGrant",
        "GatewaySecretMissingReferenceGrant",
        "GatewayWithAttachedRoutes",
        "HTTPRouteHTTPSListener",
        "ListenerSetReferenceGrant",
      ],
      "Its report skips these too.": [
        "GatewayInvalidParametersRef",
        "HTTPRouteHostnameIntersection",
        "HTTPRouteRequestHeaderModifier",
        "HTTPRouteServiceTypes",
      ],
      "It reports an unsupported protocol ahead of a conflict.": ["ListenerSetProtocolConflict"],
    },
    // Its report has 26 and 16. docs/contribute/conformance.md explains the difference.
    targets: { "HTTP core": 28, "HTTP extended": 15 },
    features: upstreamFeatures,
    crds,
    // It looks at a provisioning load balancer again only after two minutes.
    aws: { timings: { loadBalancerProvisionMs: 0 } },
    takes: ({ features }) => features.every((feature) => upstreamFeatures.includes(feature)),
    async start(sandbox) {
      const controller = await startUpstreamLbc(sandbox, binary, { flags: ["--default-target-type=ip", noRateLimits] });
      await addClass(sandbox, "gateway.k8s.aws/alb");
      return controller;
    },
  };
}
