import { refOf } from "../../../api/ref.ts";
import type { Problem } from "../../../changes/problem.ts";
import { isDefined, unique } from "../../../common/collections.ts";
import { listInWords, quote } from "../../../common/text.ts";
import { coversHost } from "../../model/facts.ts";
import { importCertificatesAnnotation, memberKey } from "../../model/objects.ts";
import { isIngress, isSet, unusedSecretsOf } from "../../sources/index.ts";
import type { StackSnapshot } from "./snapshot.ts";

/** ACM's listing has at most this many of a certificate's names. */
const mostNames = 100;

/** The hosts of `spec.tls` that the listeners' certificates leave out. Nothing is said unless all are known. */
export function uncoveredTlsHosts({ translation, servingFacts }: StackSnapshot): Problem[] {
  const { desired, members, valid, problems } = translation;
  const arns = (desired?.balancers ?? []).flatMap(({ listeners }) => listeners.flatMap((one) => one.certificates));
  const own = (desired?.certificates ?? []).filter(({ kind }) => kind !== "keep");
  const known = arns
    .map((arn) => (own.find(({ resourceId }) => resourceId === arn) ?? servingFacts.certificates.get(arn))?.names)
    .filter(isDefined);
  if (arns.length === 0 || known.length < arns.length || known.some(({ length }) => length >= mostNames)) return [];
  const names = known.flat().map((name) => name.toLowerCase());
  return members.filter(isIngress).flatMap((ingress): Problem[] => {
    const hosts = unique(ingress.spec.tls.flatMap((one) => one.hosts)).filter((host) => !coversHost(names, host));
    const hasNoPort = (): boolean =>
      problems.some(({ code, subject }) => code === "TlsNotServed" && subject.uid === ingress.uid);
    if (hosts.length === 0 || !valid.has(memberKey(ingress)) || hasNoPort()) return [];
    return [
      {
        code: "TlsNotServed",
        // A CDN in front may hold the certificate that clients see.
        severity: "Warning",
        subject: refOf(ingress),
        evidence: `No certificate of the load balancer covers ${listInWords(hosts.map(quote), "or", 3)} of spec.tls, so clients get one for another name.${unusedSecretsOf([ingress])}`,
        remedy: `${isSet(ingress, importCertificatesAnnotation) ? "Have the certificate in its Secret issued for that host too" : "Request or import one in ACM, and add it to certificate-arn"}. Or take the host out of spec.tls.`,
      },
    ];
  });
}
