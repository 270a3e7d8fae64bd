// The fields of the Gateway API that Ballast reads, for manifests that the API server cannot check.
import { z } from "zod";
import { routeResources } from "../../../api/gateway.ts";

const text = z.string().nullish();
const textMap = z.record(z.string(), z.string()).nullish();
const port = z.int().min(1).max(65_535);
const listOf = (item: z.ZodType): z.ZodType => z.array(item).nullish();

const reference = z.object({ group: text, kind: text, namespace: text, name: z.string() });
const namespaces = z.object({
  from: z.enum(["All", "Selector", "Same", "None"]).nullish(),
  selector: z
    .object({
      matchLabels: textMap,
      matchExpressions: listOf(z.object({ key: z.string(), operator: z.string(), values: listOf(z.string()) })),
    })
    .nullish(),
});
const listeners = z.array(
  z.object({
    name: z.string(),
    hostname: text,
    port,
    protocol: z.string(),
    tls: z
      .object({ mode: z.enum(["Terminate", "Passthrough"]).nullish(), certificateRefs: listOf(reference) })
      .nullish(),
    allowedRoutes: z
      .object({ namespaces: namespaces.nullish(), kinds: listOf(z.object({ group: text, kind: z.string() })) })
      .nullish(),
  }),
);

const valueType = z.enum(["Exact", "RegularExpression"]).nullish();
const valueMatches = listOf(z.object({ type: valueType, name: z.string(), value: z.string() }));
const httpMatch = z.object({
  path: z.object({ type: z.enum(["Exact", "PathPrefix", "RegularExpression"]).nullish(), value: text }).nullish(),
  headers: valueMatches,
  queryParams: valueMatches,
  method: z.enum(["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"]).nullish(),
});
const grpcMatch = z.object({
  headers: valueMatches,
  method: z.object({ type: valueType, service: text, method: text }).nullish(),
});
const path = z
  .object({ type: z.enum(["ReplaceFullPath", "ReplacePrefixMatch"]), replaceFullPath: text, replacePrefixMatch: text })
  .nullish();
const filters = listOf(
  z.object({
    type: z.string(),
    requestRedirect: z
      .object({ scheme: text, hostname: text, path, port: port.nullish(), statusCode: z.int().nullish() })
      .nullish(),
    urlRewrite: z.object({ hostname: text, path }).nullish(),
    extensionRef: reference.nullish(),
  }),
);
const backendRefs = listOf(reference.extend({ port: port.nullish(), weight: z.int().min(0).nullish(), filters }));

const routeSchema = (kind: string): z.ZodType =>
  z.object({
    parentRefs: listOf(reference.extend({ sectionName: text, port: port.nullish() })),
    hostnames: listOf(z.string()),
    rules: listOf(z.object({ matches: listOf(kind === "GRPCRoute" ? grpcMatch : httpMatch), filters, backendRefs })),
  });

export const gatewaySchemas: Readonly<Record<string, z.ZodType>> = {
  GatewayClass: z.object({ controllerName: z.string(), parametersRef: reference.nullish() }),
  Gateway: z.object({
    gatewayClassName: z.string(),
    listeners,
    addresses: listOf(z.object({ type: text, value: text })),
    infrastructure: z.object({ labels: textMap, annotations: textMap, parametersRef: reference.nullish() }).nullish(),
    allowedListeners: z.object({ namespaces: namespaces.nullish() }).nullish(),
  }),
  ListenerSet: z.object({ parentRef: reference, listeners }),
  ReferenceGrant: z.object({
    from: z.array(z.object({ group: z.string(), kind: z.string(), namespace: z.string() })),
    to: z.array(z.object({ group: z.string(), kind: z.string(), name: text })),
  }),
  ...Object.fromEntries(Object.keys(routeResources).map((kind) => [kind, routeSchema(kind)])),
};
