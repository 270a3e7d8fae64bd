import { sameValue } from "../../../common/digest.ts";
import { boolean, choice, type Parser } from "../../../settings/parsers.ts";
import type { MutualAuthentication } from "../../model/desired.ts";
import type { JwtAction } from "../../model/routing.ts";
import {
  entriesOf,
  type JsonDecoder,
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
    return result.size > 0 ? result : refuse(path, "names no port", "Name at least one, or remove the annotation.");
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

interface MutualAuthenticationConfig extends Omit<MutualAuthentication, "trustStoreArn"> {
  /** A name or an ARN. */
  readonly trustStore?: string;
}

export const mutualAuthentication: Parser<ReadonlyMap<number, MutualAuthenticationConfig>> = json(
  byPort(
    objectDecoder((fields): [number, MutualAuthenticationConfig][] => {
      const number = fields.required("port", scalar(port));
      const mode = fields.required("mode", scalar(choice("off", "passthrough", "verify")));
      const trustStore = fields.optional("trustStore", verbatim)?.trim() || undefined;
      const ignoreExpiry = fields.optional("ignoreClientCertificateExpiry", scalar(boolean));
      const advertiseCaNames = fields.optional("advertiseTrustStoreCaNames", scalar(onOrOff));
      if (mode === "verify") {
        if (!trustStore) refuse(fields.path, "has no trustStore", "Name the trust store to verify against.");
        const options = { ignoreExpiry: ignoreExpiry ?? false, advertiseCaNames: advertiseCaNames ?? "off" };
        return [[number, { mode, trustStore, ...options }]];
      }
      if ((trustStore ?? ignoreExpiry ?? advertiseCaNames) !== undefined) {
        refuse(fields.path, `has settings that mode ${mode} does not take`, "Keep only port and mode, or use verify.");
      }
      return [[number, { mode }]];
    }),
  ),
);

const url = scalar(matching("URL", /^https?:\/\/\S+$/, "the whole URL, from https:// on"));
const extraParamsKey = "authenticationRequestExtraParams";

export const cognitoProvider = json(
  objectDecoder((fields) => ({
    userPoolArn: fields.required("userPoolARN", scalar(arn)),
    userPoolClientId: fields.required("userPoolClientID", scalar(identifier)),
    userPoolDomain: fields.required("userPoolDomain", scalar(identifier)),
    extraParams: fields.optional(extraParamsKey, textMap) ?? {},
  })),
);

export const oidcProvider = json(
  objectDecoder((fields) => ({
    issuer: fields.required("issuer", url),
    authorizationEndpoint: fields.required("authorizationEndpoint", url),
    tokenEndpoint: fields.required("tokenEndpoint", url),
    userInfoEndpoint: fields.required("userInfoEndpoint", url),
    secretName: fields.required("secretName", scalar(matching("Secret name", /^[a-z0-9][a-z0-9.-]*$/, "its name"))),
    extraParams: fields.optional(extraParamsKey, textMap) ?? {},
  })),
);

const claim = objectDecoder((fields) => ({
  format: fields.required("format", scalar(choice("single-string", "string-array", "space-separated-values"))),
  name: fields.required("name", scalar(identifier)),
  values: fields.required("values", listDecoder(verbatim, 1)),
}));

export const jwtValidation: Parser<JwtAction> = json(
  objectDecoder((fields) => ({
    type: "jwt-validation",
    jwksEndpoint: fields.required("jwksEndpoint", url),
    issuer: fields.required("issuer", scalar(identifier)),
    claims: fields.optional("additionalClaims", listDecoder(claim)) ?? [],
  })),
);
