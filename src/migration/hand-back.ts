// What Ballast serves and upstream cannot, which a rollback would leave unattended.
import { kubectl } from "../api/kubectl.ts";
import { secretOfReference } from "../balancing/model/certificates.ts";
import { claimOf, ownControllerName } from "../balancing/sources/gateway/classes.ts";
import { sourceOf } from "../balancing/sources/index.ts";
import type { BalancingDeps } from "../balancing/stacks/deps.ts";
import { listInWords } from "../common/text.ts";
import type { CheckContext } from "../diagnosis/doctor/context.ts";
import { isGateway } from "../diagnosis/gateway-family.ts";
import { attempt } from "../diagnosis/session/read-result.ts";
import type { CheckOutcome } from "./checks.ts";
import type { Blocker } from "./decide/blockers.ts";
import { gatewayBlockers } from "./hand-back-gateways.ts";

const code = "NotServedByUpstream";
const upstreamNames = { "alb-gateway": "gateway.k8s.aws/alb", "nlb-gateway": "gateway.k8s.aws/nlb" } as const;

function ofOwnClass({ objects, settings }: BalancingDeps): Blocker[] {
  return objects.caches.gateway.gateways.values().flatMap((gateway) => {
    const claim = claimOf(gateway, objects.view, settings);
    if (claim?.gatewayClass.spec.controllerName !== ownControllerName) return [];
    return {
      code,
      subject: gateway,
      evidence: `Its GatewayClass ${claim.gatewayClass.name} belongs to ${ownControllerName}, which upstream does not serve. Its load balancer would follow no edit of the Gateway or its routes, and could not be deleted.`,
      fix: `Move it to a class with controllerName: ${upstreamNames[claim.source]}, which keeps the load balancer. Check that edit with ballast plan -f first, since the classes have different defaults.`,
      commands: [kubectl("edit", gateway)],
    };
  });
}

/** Upstream requests certificates only for Ingresses, and imports none. */
function ofCertificates({ objects, settings }: BalancingDeps): Blocker[] {
  return objects.all().flatMap((member): Blocker[] => {
    const { certificates } = sourceOf(member).preview(member, objects.view, settings);
    const sources = certificates.flatMap(({ resourceId, names }) => {
      const secret = secretOfReference(resourceId);
      if (secret) return `imported from Secret ${secret.namespace}/${secret.name}`;
      return isGateway(member) ? `requested for ${listInWords(names, "and", 3)}` : [];
    });
    if (sources.length === 0) return [];
    const setting = isGateway(member)
      ? "defaultCertificate, in the listenerConfigurations of its LoadBalancerConfiguration"
      : "the annotation alb.ingress.kubernetes.io/certificate-arn";
    const options = isGateway(member) ? ", and the tls.options by which its listeners request one" : "";
    return [
      {
        code,
        subject: member,
        evidence: `Ballast keeps its certificate up to date, ${listInWords(sources, "and", 3)}. Upstream would not, and may serve another or none.`,
        fix: `Name a certificate of your own in ACM with ${setting}. Then remove the annotation ballast/import-certificates${options}.`,
        commands: [kubectl("edit", member)],
      },
    ];
  });
}

export async function checkHandBack(context: CheckContext): Promise<CheckOutcome & { readonly unread?: string }> {
  const view = await attempt(() => context.balancing());
  if (view.state !== "read") return { blockers: [], unread: view.reason };
  const { reader, gatewaysUnread } = view.value;
  const hasGateways = reader.deps.objects.all().some(isGateway);
  const read = hasGateways ? await attempt(() => context.stacks()) : undefined;
  const stacks = read?.state === "read" ? read.value.stacks : [];
  const ofGateways = stacks.flatMap(({ snapshot }) => gatewayBlockers(snapshot.translation, reader.deps));
  const unchecked = read?.state === "read" ? read.value.skippedChecks[0]?.unchecked : read?.reason;
  return {
    passed: "Upstream can serve every load balancer that Ballast does",
    blockers: [...ofOwnClass(reader.deps), ...ofCertificates(reader.deps), ...ofGateways],
    unread: gatewaysUnread ?? unchecked,
  };
}
