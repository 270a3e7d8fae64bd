import { AwsError } from "./errors.ts";
import { decodeJson, encodeJson } from "./json.ts";
import { decodeForm, decodeScalar, encodeXml, escapeXml } from "./query.ts";
import type { Caller, Service } from "./service.ts";
import type { Fields, OperationShape } from "./shape.ts";
import { decodeXml } from "./xml.ts";

export interface HttpRequest {
  readonly method: string;
  readonly url: URL;
  readonly target: string | undefined;
  readonly authorization: string;
  readonly body: string;
  /** The parameters of a Query request; empty for the JSON protocols. */
  readonly form: URLSearchParams;
}

export interface HttpReply {
  readonly status: number;
  readonly headers: Record<string, string>;
  readonly body: string;
}

export interface Exchange {
  readonly service: Service;
  readonly operation: string;
  readonly requestId: string;
}

/** The labels of a REST path pattern such as `/clusters/{name}`, if the request fits it. */
export function matchRoute(shape: OperationShape, request: HttpRequest): Map<string, string> | undefined {
  const [method, pattern = ""] = shape.http ?? [];
  const wanted = pattern.split("/");
  const given = request.url.pathname.split("/");
  if (method !== request.method || wanted.length !== given.length) return undefined;
  const labels = new Map<string, string>();
  for (const [index, part] of wanted.entries()) {
    if (part.startsWith("{")) labels.set(part.slice(1, -1), decodeURIComponent(given[index] ?? ""));
    else if (part !== given[index]) return undefined;
  }
  return labels;
}

function decodeRest(shape: OperationShape, request: HttpRequest, decodeBody: typeof decodeJson): Fields {
  const input = decodeBody(shape.input, request.body);
  const labels = matchRoute(shape, request);
  for (const [name, member] of shape.input.members) {
    const label = labels?.get(name);
    const texts = label ? [label] : request.url.searchParams.getAll(member.traits.httpQuery ?? "");
    if (texts[0] === undefined) continue;
    input[name] =
      member.kind === "list" ? texts.map((text) => decodeScalar(member.element, text)) : decodeScalar(member, texts[0]);
  }
  return input;
}

export function decodeInput({ protocol }: Service, shape: OperationShape, request: HttpRequest): Fields {
  if (protocol === "query" || protocol === "ec2") return decodeForm(shape.input, request.form, protocol);
  if (protocol === "rest-xml") return decodeRest(shape, request, decodeXml);
  return protocol === "rest-json" ? decodeRest(shape, request, decodeJson) : decodeJson(shape.input, request.body);
}

const contentTypes = {
  query: "text/xml",
  ec2: "text/xml;charset=UTF-8",
  "json-1.0": "application/x-amz-json-1.0",
  "json-1.1": "application/x-amz-json-1.1",
  "rest-json": "application/json",
  "rest-xml": "text/xml",
};

/** Route 53 fails as the Query services do. */
const hasQueryErrors = ({ protocol }: Service): boolean => protocol === "query" || protocol === "rest-xml";

function reply({ service, requestId }: Exchange, status: number, body: string): HttpReply {
  return { status, body, headers: { "content-type": contentTypes[service.protocol], "x-amzn-requestid": requestId } };
}

export function encodeOutput(exchange: Exchange, shape: OperationShape, output: Fields): HttpReply {
  const { service, operation, requestId } = exchange;
  if (service.protocol === "rest-xml")
    return reply(exchange, 200, `<${operation}Response>${encodeXml(shape.output, output)}</${operation}Response>`);
  if (service.protocol !== "query" && service.protocol !== "ec2") {
    return reply(exchange, shape.http?.[2] ?? 200, encodeJson(shape.output, output));
  }
  const xml = encodeXml(shape.output, output);
  const content =
    service.protocol === "ec2"
      ? `<requestId>${requestId}</requestId>${xml}`
      : `<${operation}Result>${xml}</${operation}Result><ResponseMetadata><RequestId>${requestId}</RequestId></ResponseMetadata>`;
  return reply(exchange, 200, `<${operation}Response>${content}</${operation}Response>`);
}

export function encodeError(exchange: Exchange, { code, message, status }: AwsError): HttpReply {
  const { service, requestId } = exchange;
  const detail = `<Code>${escapeXml(code)}</Code><Message>${escapeXml(message)}</Message>`;
  if (service.protocol === "ec2") {
    const xml = `<Response><Errors><Error>${detail}</Error></Errors><RequestID>${requestId}</RequestID></Response>`;
    return reply(exchange, status, xml);
  }
  if (hasQueryErrors(service)) {
    const error = `<Error><Type>${status < 500 ? "Sender" : "Receiver"}</Type>${detail}</Error>`;
    return reply(exchange, status, `<ErrorResponse>${error}<RequestId>${requestId}</RequestId></ErrorResponse>`);
  }
  // Services differ in how they spell the member, and some clients read only their own spelling.
  const json = reply(exchange, status, JSON.stringify({ __type: code, message, Message: message }));
  return { ...json, headers: { ...json.headers, "x-amzn-errortype": code } };
}

export function throttled(service: Service): AwsError {
  if (service.throttled) return service.throttled;
  if (service.protocol === "ec2") return new AwsError("RequestLimitExceeded", "Request limit exceeded.", 503);
  if (service.protocol === "rest-json") return new AwsError("TooManyRequestsException", "Too Many Requests", 429);
  return new AwsError(hasQueryErrors(service) ? "Throttling" : "ThrottlingException", "Rate exceeded");
}

export function actionOf({ name, iamPrefix = name }: Service, operation: string): string {
  return `${iamPrefix}:${operation}`;
}

export function denied(service: Service, caller: Caller, action: string, resource = "*"): AwsError {
  const where = resource === "*" ? "" : ` on resource: ${resource}`;
  const message = `User: ${caller.arn} is not authorized to perform: ${action}${where} because no identity-based policy allows the ${action} action`;
  if (service.protocol === "ec2") {
    return new AwsError("UnauthorizedOperation", `You are not authorized to perform this operation. ${message}`, 403);
  }
  if (hasQueryErrors(service)) return new AwsError("AccessDenied", message, 403);
  return new AwsError("AccessDeniedException", message, service.protocol === "rest-json" ? 403 : 400);
}

export function internalError(service: Service, message: string): AwsError {
  return new AwsError(service.protocol === "ec2" ? "InternalError" : "InternalFailure", message, 500);
}

export function unknownOperation({ service, operation }: Exchange): AwsError {
  const message = `The simulated AWS does not offer ${service.name}:${operation}`;
  if (service.protocol === "query" || service.protocol === "ec2") return new AwsError("InvalidAction", message);
  return new AwsError("UnknownOperationException", message, service.protocol === "rest-json" ? 404 : 400);
}

export function missingParameter(service: Service, path: string): AwsError {
  if (service.protocol === "ec2") {
    return new AwsError("MissingParameter", `The request must contain the parameter ${path}`);
  }
  return invalid(service, `1 validation error detected: Value null at '${path}': Member must not be null`);
}

export function invalid(service: Service, message: string): AwsError {
  const usual = service.protocol === "query" ? "ValidationError" : "ValidationException";
  return new AwsError(service.invalidCode ?? usual, message);
}
