import { annotate } from "../../../api/kubectl.ts";
import { compareText, isDefined, unique } from "../../../common/collections.ts";
import { listInWords, quote } from "../../../common/text.ts";
import type { Certificate } from "../../model/facts.ts";
import { certificatesOn, type LiveListener } from "../../model/live.ts";
import { importCertificatesAnnotation } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { WebProtocol } from "../annotations/listener-decoders.ts";
import { isSet } from "../annotations/own.ts";
import type { TranslationContext } from "../context.ts";
import { type IngressObject, ingressPrefix } from "../objects.ts";
import { certificatesForHost, inListenerOrder, noCertificateFor } from "../shared/certificate-discovery.ts";
import type { ClassifiedIngress } from "./membership.ts";

export function hostsOf({ spec }: IngressObject): string[] {
  return unique([...spec.rules.map(({ host }) => host || undefined), ...spec.tls.flatMap(({ hosts }) => hosts)])
    .filter(isDefined)
    .sort();
}

const importsSecrets = (ingress: IngressObject): boolean => isSet(ingress, importCertificatesAnnotation);

/** A sentence to end evidence with, for those who expect a Secret to serve as it does under other controllers. */
export function unusedSecretsOf(ingresses: readonly IngressObject[]): string {
  const names = unique(ingresses.flatMap((one) => (importsSecrets(one) ? [] : one.tlsSecrets))).map(quote);
  if (names.length === 0) return "";
  return ` Secret ${listInWords(names, "and", 3)} of spec.tls is imported into ACM only with ${importCertificatesAnnotation}=true.`;
}

/** `spec.tls` opens no HTTPS port by itself, as under upstream. */
export function tlsNotServed(
  { ingress, annotations }: ClassifiedIngress,
  ports: ReadonlyMap<number, WebProtocol>,
): ProblemError | undefined {
  if (ingress.spec.tls.length === 0 || [...ports.values()].includes("HTTPS")) return undefined;
  const hosts = hostsOf(ingress).map(quote);
  const isStated = annotations.get("listen-ports") !== undefined;
  const why = isStated ? "listen-ports has no HTTPS port" : "neither listen-ports nor certificate-arn is set";
  const evidence = `The Ingress has spec.tls, but is served only over HTTP, because ${why}.${unusedSecretsOf([ingress])}`;
  const certificate =
    hosts.length > 0
      ? `a certificate for ${listInWords(hosts, "and", 3)} in ACM`
      : `a certificate in ACM, name it in ${ingressPrefix}certificate-arn`;
  const listeners = [...[...ports.keys()].flatMap((port) => (port === 443 ? [] : { HTTP: port })), { HTTPS: 443 }];
  const addPort = annotate(ingress, `${ingressPrefix}listen-ports`, JSON.stringify(listeners));
  const optIn = importsSecrets(ingress) ? [] : [annotate(ingress, importCertificatesAnnotation)];
  const remedy =
    ingress.tlsSecrets.length > 0
      ? [
          "If it needs no HTTPS, remove spec.tls. Otherwise serve the Secret, which takes the chart's iam/certificates.json and the value rbac.secrets: ",
          ...optIn,
          ...(isStated ? [addPort] : []),
        ]
      : [
          `If it needs no HTTPS, remove spec.tls. Otherwise request or import ${certificate}, and then add the port: `,
          addPort,
        ];
  // Whoever lists the ports may well end TLS in front of the load balancer.
  return new ProblemError("TlsNotServed", evidence, remedy, isStated ? { severity: "Warning" } : {});
}

function bestFor(host: string, matches: readonly Certificate[], attached: ReadonlySet<string>): Certificate[] {
  const by = (merit: (certificate: Certificate) => boolean | number) => (a: Certificate, b: Certificate) =>
    Number(merit(b)) - Number(merit(a));
  const merits = [
    by(({ arn }) => attached.has(arn)),
    by(({ names }) => names.includes(host)),
    by(({ isPrivate }) => !isPrivate),
    by(({ expiresAt }) => expiresAt ?? 0),
  ];
  return matches
    .toSorted((a, b) => merits.map((compare) => compare(a, b)).find(Boolean) ?? compareText(a.arn, b.arn))
    .slice(0, 1);
}

export function discoverCertificates(
  { ingress, annotations }: ClassifiedIngress,
  live: LiveListener | undefined,
  context: TranslationContext,
): string[] {
  const hosts = hostsOf(ingress);
  if (hosts.length === 0) return [];
  const attached = new Set(live ? certificatesOn(live) : []);
  const takesBest = annotations.get("certificate-discovery") === "best";
  const found = hosts.flatMap((host) => {
    const matches = certificatesForHost(host, context);
    if (matches.length > 0) return takesBest ? bestFor(host, matches, attached) : matches;
    throw new ProblemError(
      "CertificateNotFound",
      `${noCertificateFor(host, context)}${unusedSecretsOf([ingress])}`,
      `Request or import one, or name one in ${annotations.label("certificate-arn")}.`,
    );
  });
  return inListenerOrder(found, live);
}
