import { sameValue } from "../../../common/digest.ts";
import { boolean, choice, type Parser } from "../../../settings/parsers.ts";
import type { MutualAuthentication } from "../../model/desired.ts";
import type { CognitoAction, JwtAction, OidcAction } from "../../model/routing.ts";
import {
  entriesOf,
  type JsonDecoder,
  type JsonObjectReader,
  json,
  listDecoder,
  objectDecoder,
  refuse,
  scalar,
  textMap,
  verbatim,
} from "./json.ts";
import { arn, identifier, matching, onOrOff, port } from "./values.ts";

export type WebProtocol = "HTTP" | "HTTPS";
export const webProtocol: Parser<WebProtocol> = choice("HTTP", "HTTPS");

/** A port may be repeated, but not with another value. */
function byPort<T>(entries: JsonDecoder<(readonly [number, T])[]>): JsonDecoder<ReadonlyMap<number, T>> {
  return (value, path) => {
    const result = new Map<number, T>();
    for (const [number, entry] of listDecoder(entries)(value, path).flat()) {
      if (!sameValue(result.get(number) ?? entry, entry)) refuse(`port ${number}`, "is given in two ways", "Keep one.");
      result.set(number, entry);
    }
    return result;
  };
}

export const listenPorts: Parser<ReadonlyMap<number, WebProtocol>> = json(
  byPort((value, path) =>
    entriesOf(value, path).map(([protocol, number]) => [
      scalar(port)(number, path),
      scalar(webProtocol)(protocol, path),
    ]),
  ),
);

export interface MutualAuthenticationConfig extends Omit<MutualAuthentication, "trustStoreArn"> {
  /** A name or an ARN. */
  readonly trustStore?: string;
}

/** @param usual the fields that every mode takes */
export function mutualAuthenticationIn(fields: JsonObjectReader, usual: string): MutualAuthenticationConfig {
  const mode = fields.required("mode", scalar(choice("off", "passthrough", "verify")));
  const trustStore = fields.optional("trustStore", verbatim)?.trim() || undefined;
  const ignoreExpiry = fields.optional("ignoreClientCertificateExpiry", scalar(boolean));
  const advertiseCaNames = fields.optional("advertiseTrustStoreCaNames", scalar(onOrOff));
  if (mode === "verify") {
    if (!trustStore) refuse(fields.path, "has no trustStore", "Name the trust store to verify against.");
    return { mode, trustStore, ignoreExpiry: ignoreExpiry ?? false, advertiseCaNames: advertiseCaNames ?? "off" };
  }
  if ((trustStore ?? ignoreExpiry ?? advertiseCaNames) !== undefined) {
    refuse(fields.path, `has settings that mode ${mode} does not take`, `Keep only ${usual}, or use verify.`);
  }
  return { mode };
}

export const mutualAuthentication: Parser<ReadonlyMap<number, MutualAuthenticationConfig>> = json(
  byPort(
    objectDecoder((fields) => [
      [fields.required("port", scalar(port)), mutualAuthenticationIn(fields, "port and mode")] as const,
    ]),
  ),
);

export const alpnPolicy = choice("None", "HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred");

const url = scalar(matching("URL", /^https?:\/\/\S+$/, "the whole URL, from https:// on"));
const extraParamsKey = "authenticationRequestExtraParams";

export const secretName = matching("Secret name", /^[a-z0-9][a-z0-9.-]*$/, "its name");

export function userPoolIn(
  fields: JsonObjectReader,
): Pick<CognitoAction, "userPoolArn" | "userPoolClientId" | "userPoolDomain" | "extraParams"> {
  return {
    userPoolArn: fields.required("userPoolARN", scalar(arn)),
    userPoolClientId: fields.required("userPoolClientID", scalar(identifier)),
    userPoolDomain: fields.required("userPoolDomain", scalar(identifier)),
    extraParams: fields.optional(extraParamsKey, textMap) ?? {},
  };
}

export function oidcEndpointsIn(
  fields: JsonObjectReader,
): Pick<OidcAction, "issuer" | "authorizationEndpoint" | "tokenEndpoint" | "userInfoEndpoint" | "extraParams"> {
  return {
    issuer: fields.required("issuer", url),
    authorizationEndpoint: fields.required("authorizationEndpoint", url),
    tokenEndpoint: fields.required("tokenEndpoint", url),
    userInfoEndpoint: fields.required("userInfoEndpoint", url),
    extraParams: fields.optional(extraParamsKey, textMap) ?? {},
  };
}

export const cognitoProvider = json(objectDecoder(userPoolIn));

export const oidcProvider = json(
  objectDecoder((fields) => ({
    ...oidcEndpointsIn(fields),
    secretName: fields.required("secretName", scalar(secretName)),
  })),
);

const claim = objectDecoder((fields) => ({
  format: fields.required("format", scalar(choice("single-string", "string-array", "space-separated-values"))),
  name: fields.required("name", scalar(identifier)),
  values: fields.required("values", listDecoder(verbatim, 1)),
}));

export const jwtValidationConfig: JsonDecoder<JwtAction> = objectDecoder((fields) => ({
  type: "jwt-validation",
  jwksEndpoint: fields.required("jwksEndpoint", url),
  issuer: fields.required("issuer", scalar(identifier)),
  claims: fields.optional("additionalClaims", listDecoder(claim)) ?? [],
}));

export const jwtValidation: Parser<JwtAction> = json(jwtValidationConfig);
