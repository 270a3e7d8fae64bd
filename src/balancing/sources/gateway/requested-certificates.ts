// A listener asks for a certificate of ACM's in its `tls.options`.

import { quote } from "../../../common/text.ts";
import { boolean } from "../../../settings/parsers.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { parsing } from "../annotations/reader.ts";
import { requestedCertificate } from "../shared/certificates.ts";
import { ConditionError } from "./fault.ts";
import { type CheckedListener, describeListener } from "./listeners.ts";
import type { GatewayScope } from "./scope.ts";

const createOption = "ballast/create-acm-cert";
const authorityOption = "ballast/acm-pca-arn";

/**
 * The reference to the certificate for its hostname, if it asks for one.
 * @throws ProblemError
 */
export function requestOf(listener: CheckedListener, { resolved, plan, context }: GatewayScope): string | undefined {
  const { hostname, tls } = listener.spec;
  const { [createOption]: create = "false", [authorityOption]: authorityArn, ...others } = tls?.options ?? {};
  const named = describeListener(listener);
  for (const key of Object.keys(others).filter((one) => /^ballast\/|create-acm-cert$/i.test(one))) {
    const evidence = `${named} has ${quote(key)} in tls.options, which Ballast does not know.`;
    const remedy = `Write ${createOption} or ${authorityOption}, or remove it.`;
    context.collector.warn(listener.parent, new ProblemError("IneffectiveField", evidence, remedy));
  }
  if (!parsing(`${named}: ${createOption}`, () => boolean.parse(create))) return undefined;
  const refuse = (fault: string, remedy: string): ProblemError =>
    new ConditionError("InvalidCertificateRef", `${named} has ${createOption}, but ${fault}.`, remedy);
  if (!context.settings.gate("EnableCertificateManagement"))
    throw refuse("certificate management is off", "Run Ballast with --feature-gates=EnableCertificateManagement=true.");
  if (!hostname) throw refuse("no hostname", "Give it the hostname that the certificate is for.");
  const tags = plan?.balancer.tags ?? {};
  const request = { owner: resolved.gateway, tags, hosts: [hostname], authorityArn: authorityArn?.trim() };
  return requestedCertificate(request, context).reference;
}
