import { boolean, choice, integer, type Parser, refine, word } from "../../../settings/parsers.ts";
import type { FixedResponseAction, ForwardAction, RedirectAction } from "../../model/routing.ts";
import {
  type JsonDecoder,
  type JsonObjectReader,
  json,
  listDecoder,
  objectDecoder,
  refuse,
  scalar,
  verbatim,
} from "./json.ts";
import { arn, identifier, matching, portOrName } from "./values.ts";

export interface ServiceBackend {
  readonly service: string;
  readonly port: number | string;
}

export type ForwardTarget = (ServiceBackend | { readonly arn: string } | { readonly groupName: string }) & {
  readonly weight?: number;
  /** Of a Service's action: whether a TLS listener passes plain TCP on. */
  readonly decrypt?: boolean;
};

export interface ForwardConfig {
  readonly type: "forward";
  readonly destinations: readonly ForwardTarget[];
  readonly stickiness?: ForwardAction["stickiness"];
}

export type ActionConfig = ForwardConfig | RedirectAction | FixedResponseAction;

const mostGroups = 5;
const weight = scalar(integer(0, 999));

function existingGroup(fields: JsonObjectReader): ForwardTarget | undefined {
  const byArn = fields.optional("targetGroupARN", scalar(arn));
  const groupName = fields.optional("targetGroupName", scalar(identifier));
  if (byArn !== undefined) return { arn: byArn };
  return groupName === undefined ? undefined : { groupName };
}

const destination: JsonDecoder<ForwardTarget> = objectDecoder((fields) => {
  const existing = existingGroup(fields);
  const service = fields.optional("serviceName", scalar(identifier));
  const share = { weight: fields.optional("weight", weight), decrypt: fields.optional("decrypt", scalar(boolean)) };
  if (existing && service === undefined) return { ...existing, ...share };
  if (!existing && service) return { service, port: fields.required("servicePort", scalar(portOrName)), ...share };
  const fault = existing ? "names both a Service and a target group" : "names no backend";
  return refuse(fields.path, fault, "Give one of serviceName, targetGroupARN and targetGroupName.");
});

/** @param room how many target groups the list may add to the action */
function destinationsOf(fields: JsonObjectReader, room: number): ForwardTarget[] {
  const destinations = fields.required("targetGroups", listDecoder(destination));
  if (destinations.length > room) {
    refuse(fields.path, "has too many target groups", `AWS allows ${mostGroups} in one action. List at most ${room}.`);
  }
  if (destinations.length > 1 && destinations.some((each) => each.weight === undefined)) {
    refuse(fields.path, "has several target groups, not all with a weight", "Give each a weight from 0 to 999.");
  }
  return destinations;
}

function stickinessOf(
  fields: JsonObjectReader,
  seconds: (config: JsonObjectReader) => number | undefined,
): ForwardAction["stickiness"] {
  return fields.optional(
    "targetGroupStickinessConfig",
    objectDecoder((config) => (config.optional("enabled", scalar(boolean)) ? { seconds: seconds(config) } : undefined)),
  );
}

const forwardConfig: JsonDecoder<ForwardConfig> = objectDecoder((fields) => {
  const destinations = destinationsOf(fields, mostGroups);
  if (destinations.length === 0) refuse(fields.path, "has no target groups", "Give it at least one.");
  const stickiness = stickinessOf(fields, (config) => config.required("durationSeconds", scalar(integer(1, 604_800))));
  return { type: "forward", destinations, stickiness };
});

function forwardOf(fields: JsonObjectReader): ForwardConfig {
  const existing = existingGroup(fields);
  const config = fields.optional("forwardConfig", forwardConfig);
  if (existing && !config) return { type: "forward", destinations: [existing] };
  if (config && !existing) return config;
  const fault = config ? "has both a forwardConfig and a target group" : "says not where to forward";
  return refuse(fields.path, fault, "Give one of forwardConfig, targetGroupARN and targetGroupName.");
}

const redirectCodes = choice("HTTP_301", "HTTP_302");
const redirectCode: Parser<RedirectAction["statusCode"]> = {
  type: redirectCodes.type,
  parse: (raw) => redirectCodes.parse(/^30[12]$/.test(word(raw)) ? `HTTP_${word(raw)}` : raw),
};
const redirectPort = matching("port", /^(#\{port\}|[1-9]\d{0,4})$/, "a port number or #{port}");
const redirectPath = matching("path", /^\/.{0,127}$/, "at most 128 characters that start with /", String);

const redirectConfig: JsonDecoder<RedirectAction> = objectDecoder((fields) => ({
  type: "redirect",
  statusCode: fields.required("statusCode", scalar(redirectCode)),
  protocol: fields.optional("protocol", scalar(choice("HTTP", "HTTPS", "#{protocol}"))),
  host: fields.optional("host", scalar(identifier)),
  port: fields.optional("port", scalar(redirectPort)),
  path: fields.optional("path", scalar(redirectPath)),
  query: fields.optional("query", verbatim),
}));

const contentType = choice("text/plain", "text/css", "text/html", "application/javascript", "application/json");
const responseCode = matching("status code", /^[245]\d\d$/, "a 2XX, 4XX or 5XX code");
const responseBody = matching("body", /^[\s\S]{0,1024}$/u, "at most 1,024 characters", String);

export const fixedResponseConfig: JsonDecoder<FixedResponseAction> = objectDecoder((fields) => ({
  type: "fixed-response",
  statusCode: fields.required("statusCode", scalar(responseCode)),
  contentType: fields.optional("contentType", scalar(contentType)),
  body: fields.optional("messageBody", scalar(refine(responseBody, "body", (body) => body || undefined))),
}));

export const ingressAction: Parser<ActionConfig> = json(
  objectDecoder((fields): ActionConfig => {
    const type = fields.required("type", scalar(choice("forward", "redirect", "fixed-response")));
    if (type === "forward") return forwardOf(fields);
    if (type === "redirect") return fields.required("redirectConfig", redirectConfig);
    return fields.required("fixedResponseConfig", fixedResponseConfig);
  }),
);

/** Shares a listener between the Service that it belongs to and `destinations`. */
interface SplitConfig extends ForwardConfig {
  readonly ownWeight?: number;
}

const splitConfig: JsonDecoder<SplitConfig> = objectDecoder((fields) => ({
  type: "forward",
  ownWeight: fields.optional("baseServiceWeight", weight),
  destinations: destinationsOf(fields, mostGroups - 1),
  stickiness: stickinessOf(fields, () => undefined),
}));

export const serviceAction: Parser<SplitConfig> = json(
  objectDecoder((fields) => {
    fields.required("type", scalar(choice("forward")));
    return fields.required("forwardConfig", splitConfig);
  }),
);
