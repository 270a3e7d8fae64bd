import type { TargetGroupProtocol } from "../../../../api/binding.ts";
import type { HealthCheckConfiguration } from "../../../../api/gateway-configuration.ts";
import { choice } from "../../../../settings/parsers.ts";
import type { DesiredTargetGroup, HealthCheck } from "../../../model/desired.ts";
import { objectDecoder, scalar } from "../../annotations/json.ts";
import * as value from "../../annotations/values.ts";
import { type BackendTargets, checkedHealthCheck, healthCheckPort } from "../../shared/target-group.ts";
import type { Fields } from "./fields.ts";
import type { GroupFields } from "./group-properties.ts";

type CheckFields = Fields<HealthCheckConfiguration>;
type Shape = Pick<DesiredTargetGroup, "protocol" | "protocolVersion" | "port">;

interface Defaults {
  readonly protocol: HealthCheck["protocol"];
  readonly path: string;
  readonly interval: number;
  readonly timeout: number;
  readonly threshold: number;
}

const usual: Defaults = { protocol: "TCP", path: "/", interval: 15, timeout: 5, threshold: 3 };
/** kube-proxy answers these, and says whether the node has a ready pod. */
const ofNode: Defaults = { protocol: "HTTP", path: "/healthz", interval: 10, timeout: 6, threshold: 2 };

const names = { codes: "matcher codes", timeout: "healthCheckTimeout", interval: "healthCheckInterval" };
const checkProtocol = scalar(choice("HTTP", "HTTPS", "TCP"));
const matcher = objectDecoder((fields) => ({
  http: fields.optional("httpCode", scalar(value.successCodes)),
  grpc: fields.optional("grpcCode", scalar(value.successCodes)),
}));

const isOfHttp = (protocol: TargetGroupProtocol): protocol is "HTTP" | "HTTPS" => protocol.startsWith("HTTP");

function requestOf(
  fields: CheckFields,
  isGrpc: boolean,
  usualPath: string,
): Pick<HealthCheck, "path" | "successCodes"> {
  const codes = fields.get("matcher", matcher);
  const [stated, other] = isGrpc ? [codes?.grpc, codes?.http] : [codes?.http, codes?.grpc];
  if (other && !stated) {
    const [used, unused] = isGrpc ? ["grpcCode", "httpCode"] : ["httpCode", "grpcCode"];
    fields.warn(
      "matcher",
      `${unused} has no effect on a target group that ${isGrpc ? "speaks" : "does not speak"} gRPC`,
      `Add ${used}.`,
    );
  }
  return {
    path: fields.get("healthCheckPath", scalar(value.checkPath)) ?? (isGrpc ? "/AWS.ALB/healthcheck" : usualPath),
    successCodes: stated ?? (isGrpc ? "12" : "200-399"),
  };
}

function completed(properties: GroupFields, group: Shape, port: string, defaults: Defaults): HealthCheck {
  const fields = properties.nested<HealthCheckConfiguration>("healthCheckConfig");
  const protocol = fields.get("healthCheckProtocol", checkProtocol) ?? defaults.protocol;
  if (protocol === "TCP" && (isOfHttp(group.protocol) || defaults === ofBalancer))
    throw fields.refusal(
      "healthCheckProtocol",
      "AWS checks these targets only over HTTP or HTTPS",
      "Write HTTP or HTTPS.",
    );
  const isGrpc = group.protocolVersion === "GRPC";
  const check = {
    protocol,
    port,
    ...(protocol !== "TCP" && requestOf(fields, isGrpc, defaults.path)),
    intervalSeconds: fields.get("healthCheckInterval", scalar(value.checkInterval)) ?? defaults.interval,
    timeoutSeconds: fields.get("healthCheckTimeout", scalar(value.checkTimeout)) ?? defaults.timeout,
    healthyThreshold: fields.get("healthyThresholdCount", scalar(value.checkThreshold)) ?? defaults.threshold,
    unhealthyThreshold: fields.get("unhealthyThresholdCount", scalar(value.checkThreshold)) ?? defaults.threshold,
  };
  const kind = isOfHttp(group.protocol) ? "application" : "network";
  return properties.blaming("healthCheckConfig", () => checkedHealthCheck(check, isGrpc ? "grpc" : kind, names));
}

const ofBalancer: Defaults = { ...usual, protocol: "HTTP" };

export function checkOfService(properties: GroupFields, group: Shape, targets: BackendTargets): HealthCheck {
  const fields = properties.nested<HealthCheckConfiguration>("healthCheckConfig");
  const { externalTrafficPolicy, healthCheckNodePort } = targets.service.spec;
  const isLocal = !isOfHttp(group.protocol) && targets.targetType === "instance" && externalTrafficPolicy === "Local";
  const named = fields.get("healthCheckPort", scalar(value.checkPort)) ?? (isLocal ? healthCheckNodePort : undefined);
  const port = fields.blaming("healthCheckPort", () =>
    healthCheckPort(named ?? value.trafficPort, targets, fields.label("healthCheckPort")),
  );
  if (isLocal && named !== undefined) return completed(properties, group, port, ofNode);
  return completed(properties, group, port, isOfHttp(group.protocol) ? { ...usual, protocol: group.protocol } : usual);
}

/** As upstream has it, the load balancer behind is checked on the port that gets the traffic. */
export function checkOfBalancer(properties: GroupFields, group: Shape): HealthCheck {
  const fields = properties.nested<HealthCheckConfiguration>("healthCheckConfig");
  const named = fields.get("healthCheckPort", scalar(value.checkPort)) ?? value.trafficPort;
  if (named !== value.trafficPort && named !== group.port)
    fields.warn("healthCheckPort", "a Gateway is checked on the port that the route names", "Remove it.");
  return completed(properties, group, named === value.trafficPort ? named : String(group.port), ofBalancer);
}
