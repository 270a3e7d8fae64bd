import { compareText, isDefined, unique } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import type { Certificate } from "../../model/facts.ts";
import type { LiveListener } from "../../model/live.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { TranslationContext } from "../context.ts";
import type { IngressObject } from "../objects.ts";
import type { ClassifiedIngress } from "./membership.ts";

export function hostsOf({ spec }: IngressObject): string[] {
  return unique([...spec.rules.map(({ host }) => host || undefined), ...spec.tls.flatMap(({ hosts }) => hosts)])
    .filter(isDefined)
    .sort();
}

/** A wildcard stands for exactly one label. */
function covers({ names }: Certificate, host: string): boolean {
  return names.includes(host) || (host.includes(".") && names.includes(`*${host.slice(host.indexOf("."))}`));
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

/** By ARN, except that the listener's default stays first while it still matches. */
export function discoverCertificates(
  { ingress, annotations }: ClassifiedIngress,
  live: LiveListener | undefined,
  { facts, settings }: TranslationContext,
): string[] {
  const hosts = hostsOf(ingress);
  if (hosts.length === 0) return [];
  const authorities = settings.flag("allowed-certificate-authority-arns");
  const isAllowed = ({ authorityArn = "" }: Certificate): boolean =>
    authorities.length === 0 || authorities.includes(authorityArn);
  const matching = (host: string, hierarchy?: "N2"): Certificate[] =>
    facts.certificates(hierarchy).filter((certificate) => isAllowed(certificate) && covers(certificate, host));
  const attached = new Set([live?.defaultCertificate, ...(live?.certificates ?? [])].filter(isDefined));
  const takesBest = annotations.get("certificate-discovery") === "best";
  const found = hosts.flatMap((host) => {
    const usual = matching(host);
    // Clients that trust the usual roots may not trust Amazon N2's, so such a certificate joins no other.
    const matches = usual.length > 0 ? usual : matching(host, "N2");
    if (matches.length > 0) return takesBest ? bestFor(host, matches, attached) : matches;
    const source = authorities.length ? " from --allowed-certificate-authority-arns" : "";
    throw new ProblemError(
      "CertificateNotFound",
      `ACM has no issued certificate${source} for the host ${quote(host)}.`,
      `Request or import one, or name one in ${annotations.label("certificate-arn")}.`,
    );
  });
  const arns = unique(found.map(({ arn }) => arn)).sort();
  return unique([...arns.filter((arn) => arn === live?.defaultCertificate), ...arns]);
}
