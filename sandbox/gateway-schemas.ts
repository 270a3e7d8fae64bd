// The types and ranges that the Gateway API's CRDs enforce, so that the sandbox refuses a mistyped manifest as a real
// cluster does. Their rules across fields are left out, and so is every field that Ballast does not read.

import { isRouteKind } from "../src/api/gateway.ts";

type Schema = Readonly<Record<string, unknown>>;

const text = { type: "string" };
const within = (minimum: number, maximum: number): Schema => ({ type: "integer", minimum, maximum });
const listOf = (items: Schema): Schema => ({ type: "array", items });
const oneOf = (...values: string[]): Schema => ({ ...text, enum: values });

function fields(properties: Record<string, Schema>, ...required: string[]): Schema {
  return { type: "object", "x-kubernetes-preserve-unknown-fields": true, properties, required };
}

const port = within(1, 65_535);
const label = "[a-z0-9]([a-z0-9-]*[a-z0-9])?";
const hostname = { ...text, maxLength: 253, pattern: `^(\\*\\.)?${label}(\\.${label})*$` };
const texts = { type: "object", additionalProperties: text };

const reference = (more: Record<string, Schema> = {}): Schema =>
  fields({ group: text, kind: text, namespace: text, name: text, ...more }, "name");

const requirement = fields({ key: text, operator: text, values: listOf(text) }, "key", "operator");
const namespaces = fields({
  from: oneOf("All", "Selector", "Same", "None"),
  selector: fields({ matchLabels: texts, matchExpressions: listOf(requirement) }),
});

const listener = fields(
  {
    name: text,
    hostname,
    port,
    protocol: text,
    tls: fields({ mode: oneOf("Terminate", "Passthrough"), certificateRefs: listOf(reference()), options: texts }),
    allowedRoutes: fields({ namespaces, kinds: listOf(fields({ group: text, kind: text }, "kind")) }),
  },
  "name",
  "port",
  "protocol",
);
const listeners = { ...listOf(listener), "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] };

const pathModifier = fields(
  { type: oneOf("ReplaceFullPath", "ReplacePrefixMatch"), replaceFullPath: text, replacePrefixMatch: text },
  "type",
);
const filters = listOf(
  fields(
    {
      type: text,
      requestRedirect: fields({ scheme: text, hostname, port, statusCode: within(301, 308), path: pathModifier }),
      urlRewrite: fields({ hostname, path: pathModifier }),
      extensionRef: reference(),
    },
    "type",
  ),
);

function routeSpec(kind: string): Schema {
  const type = oneOf("Exact", "RegularExpression");
  const pairs = listOf(fields({ type, name: text, value: text }, "name", "value"));
  const match = fields({
    path: fields({ type: oneOf("Exact", "PathPrefix", "RegularExpression"), value: text }),
    method: kind === "GRPCRoute" ? fields({ type, service: text, method: text }) : { ...text, pattern: "^[A-Z]+$" },
    headers: pairs,
    queryParams: pairs,
  });
  const backendRefs = listOf(reference({ port, weight: within(0, 1_000_000), filters }));
  return fields({
    parentRefs: listOf(reference({ sectionName: text, port })),
    hostnames: listOf(hostname),
    rules: listOf(fields({ matches: listOf(match), filters, backendRefs })),
  });
}

const granted = listOf(fields({ group: text, kind: text, namespace: text, name: text }, "kind"));

const specs: Readonly<Record<string, Schema>> = {
  GatewayClass: fields({ controllerName: text, parametersRef: reference() }, "controllerName"),
  Gateway: fields(
    {
      gatewayClassName: text,
      listeners,
      addresses: listOf(fields({ type: text, value: text })),
      allowedListeners: fields({ namespaces }),
      infrastructure: fields({ labels: texts, annotations: texts, parametersRef: reference() }),
    },
    "gatewayClassName",
    "listeners",
  ),
  ListenerSet: fields({ parentRef: reference(), listeners }, "parentRef", "listeners"),
  ReferenceGrant: fields({ from: granted, to: granted }, "from", "to"),
};

export const schemaOf = (kind: string): Schema =>
  fields({ spec: isRouteKind(kind) ? routeSpec(kind) : (specs[kind] ?? fields({})) }, "spec");
