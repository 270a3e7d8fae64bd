// How a listener tells who its clients are: by a login, a token or a certificate.

import { labelValue } from "../../../api/selector.ts";
import { quote } from "../../../common/text.ts";
import type { MutualAuthentication } from "../../model/desired.ts";
import type { Facts } from "../../model/facts.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { OidcAction } from "../../model/routing.ts";
import type { MutualAuthenticationConfig } from "../annotations/listener-decoders.ts";

function withoutTrailingControls(secret: string): string {
  let end = secret.length;
  while (end > 0 && /\p{Cc}/u.test(secret.charAt(end - 1))) end--;
  return secret.slice(0, end);
}

/** @param label where the Secret was named */
export function credentialsOf(
  namespace: string,
  name: string,
  facts: Pick<Facts, "secret">,
  label: string,
): Pick<OidcAction, "clientId" | "clientSecret"> {
  const missing = (fault: string): ProblemError =>
    new ProblemError("ReferenceNotFound", `${label}: ${fault}.`, "The Secret must hold clientID and clientSecret.");
  const data = facts.secret(namespace, name);
  if (!data) throw missing(`Secret ${quote(`${namespace}/${name}`)} does not exist`);
  const clientId = (labelValue(data, "clientID") ?? labelValue(data, "clientId"))?.trimEnd();
  const secret = withoutTrailingControls(labelValue(data, "clientSecret") ?? "");
  if (!clientId || !secret)
    throw missing(`Secret ${namespace}/${name} has no ${clientId ? "clientSecret" : "clientID"}`);
  return { clientId, clientSecret: () => secret };
}

/** @param label where the trust store was named */
export function withTrustStoreArn(
  { trustStore, ...options }: MutualAuthenticationConfig,
  facts: Facts,
  label: string,
): MutualAuthentication {
  if (trustStore === undefined) return options;
  const trustStoreArn = trustStore.startsWith("arn:") ? trustStore : facts.trustStoreArn(trustStore);
  if (trustStoreArn !== undefined) return { ...options, trustStoreArn };
  const evidence = `${label}: no trust store is called ${quote(trustStore)}.`;
  throw new ProblemError("ReferenceNotFound", evidence, "Create it, or correct the name.");
}
