import { unique } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import { type Certificate, coversHost } from "../../model/facts.ts";
import { attachedCertificates, type LiveListener } from "../../model/live.ts";
import type { TranslationContext } from "../context.ts";

/** ACM's issued certificates that cover a host. */
export function certificatesForHost(host: string, { facts, settings, live }: TranslationContext): Certificate[] {
  const authorities = settings.flag("allowed-certificate-authority-arns");
  // What was requested for a stack is deleted with it. Upstream attaches those to Gateways, and there they stay.
  const isInherited = (arn: string): boolean =>
    attachedCertificates(live).has(arn) && !live.certificates?.some((own) => own.arn === arn);
  const isAllowed = ({ arn, isRequested, authorityArn = "" }: Certificate): boolean =>
    (authorities.length === 0 || authorities.includes(authorityArn)) && (!isRequested || isInherited(arn));
  const matching = (hierarchy?: "N2"): Certificate[] =>
    facts
      .certificates(hierarchy)
      .filter((certificate) => isAllowed(certificate) && coversHost(certificate.names, host));
  const usual = matching();
  // Clients that trust the usual roots may not trust Amazon N2's, so such a certificate joins no other.
  return usual.length > 0 ? usual : matching("N2");
}

export function noCertificateFor(host: string, { settings }: TranslationContext): string {
  const source = settings.flag("allowed-certificate-authority-arns").length
    ? " from --allowed-certificate-authority-arns"
    : "";
  return `ACM has no issued certificate${source} for the host ${quote(host)}.`;
}

/** By ARN, except that the listener's default stays first while it still matches. */
export function inListenerOrder(found: readonly Certificate[], live: LiveListener | undefined): string[] {
  const arns = unique(found.map(({ arn }) => arn)).sort();
  return unique([...arns.filter((arn) => arn === live?.defaultCertificate), ...arns]);
}
