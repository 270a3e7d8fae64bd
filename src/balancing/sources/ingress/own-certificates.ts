// The certificates that Ballast imports or requests for an Ingress.

import { keyOf } from "../../../api/ref.ts";
import { unique } from "../../../common/collections.ts";
import { importCertificatesAnnotation } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { isPublishedOn } from "../../model/published.ts";
import type { Tags } from "../../model/stack-id.ts";
import type { WebProtocol } from "../annotations/listener-decoders.ts";
import { isSet } from "../annotations/own.ts";
import { tryOrUndefined } from "../attempt.ts";
import type { TranslationContext } from "../context.ts";
import { certificateOfSecret, requestedCertificate } from "../shared/certificates.ts";
import { actionConfigOf, backendsOf } from "./backends.ts";
import { hostsOf } from "./certificates.ts";
import { GroupSettings } from "./group-settings.ts";
import type { ClassifiedIngress } from "./membership.ts";

type Ports = ReadonlyMap<number, WebProtocol>;
type Member = Pick<ClassifiedIngress, "ingress" | "annotations">;

export const importedSecretsOf = ({ ingress }: Member): string[] =>
  isSet(ingress, importCertificatesAnnotation) ? unique(ingress.tlsSecrets) : [];

export const requestsCertificate = ({ annotations }: Member): boolean =>
  annotations.get("create-acm-cert") && !annotations.get("certificate-arn")?.length;

/** Whether this edit sends clients from an HTTP port to an HTTPS port that has not served the Ingress yet. */
function movesClients({ ingress, annotations }: Member, ports: Ports, { records, live }: TranslationContext): boolean {
  const record = records[keyOf(ingress)];
  const before = record && GroupSettings.fromRecord(record.claims);
  const listeners = isPublishedOn(live, ingress) ? live.balancers.flatMap((balancer) => balancer.listeners) : [];
  const had = new Map<number, string | undefined>(
    before
      ? before.ports().map((port) => [port, before.get("listen-ports", port)])
      : listeners.map(({ port, protocol }) => [port, protocol]),
  );
  const gainsPort = [...ports].some(([port, protocol]) => protocol === "HTTPS" && had.get(port) !== "HTTPS");
  const redirects =
    annotations.get("ssl-redirect") !== undefined ||
    backendsOf(ingress).some((one) => tryOrUndefined(() => actionConfigOf(one, annotations))?.type === "redirect");
  return gainsPort && [...had].some(([port, was]) => was === "HTTP" && (redirects || ports.get(port) !== "HTTP"));
}

function imported(member: Member, tags: Tags, isRequired: boolean, context: TranslationContext): string[] {
  const { ingress } = member;
  const use = { owner: ingress, tags, type: "application", hosts: hostsOf(ingress), isRequired } as const;
  return importedSecretsOf(member).map((name) => {
    const { reference, isUsable, problem } = certificateOfSecret({ namespace: ingress.namespace, name }, use, context);
    if (problem && !isUsable && isRequired) {
      const evidence = `${problem.evidence} This Ingress's changes are held, since they send its clients to HTTPS.`;
      throw new ProblemError(problem.code, evidence, problem.remedy);
    }
    if (problem) context.collector.warn(ingress, problem);
    return reference;
  });
}

function requested(member: Member, tags: Tags, isRequired: boolean, context: TranslationContext): string {
  const { ingress, annotations } = member;
  if (!context.settings.gate("EnableCertificateManagement")) {
    const remedy = "Run Ballast with --feature-gates=EnableCertificateManagement=true, or remove the annotation.";
    throw annotations.problem("create-acm-cert", "certificate management is off", remedy, "ForbiddenAnnotation");
  }
  const hosts = hostsOf(ingress);
  if (hosts.length === 0) {
    const remedy = "Name a host in spec.rules or spec.tls.";
    throw annotations.problem("create-acm-cert", "the Ingress names no host", remedy, "CertificateNotFound");
  }
  const request = { owner: ingress, tags, hosts, authorityArn: annotations.get("acm-pca-arn") };
  const { reference, isIssued } = requestedCertificate(request, context);
  // As under upstream, it is requested whether or not a listener takes it.
  context.collector.awaitedCertificates.add(reference);
  if (isIssued || !isRequired) return reference;
  throw new ProblemError(
    "ChangeHeld",
    "This Ingress's changes send its clients to HTTPS, so they are held until ACM has issued its certificate.",
    "Wait, which usually takes a few minutes.",
  );
}

/**
 * References for its HTTPS listeners.
 * @throws ProblemError
 */
export function ownCertificatesOf(member: Member, ports: Ports, tags: Tags, context: TranslationContext): string[] {
  const imports = importedSecretsOf(member).length > 0 && [...ports.values()].includes("HTTPS");
  if (!imports && !requestsCertificate(member)) return [];
  const isRequired = movesClients(member, ports, context);
  return [
    ...(requestsCertificate(member) ? [requested(member, tags, isRequired, context)] : []),
    ...(imports ? imported(member, tags, isRequired, context) : []),
  ];
}
