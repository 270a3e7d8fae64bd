// AWS's defaults: what a new resource has, and what an attribute returns to when it is no longer specified.
import type { Attributes, DesiredBalancer } from "../model/desired.ts";

const logs = (...kinds: string[]): Attributes =>
  Object.fromEntries(kinds.map((kind) => [`${kind}.s3.enabled`, "false"]));

export function defaultBalancerAttributes({ type, scheme }: Pick<DesiredBalancer, "type" | "scheme">): Attributes {
  const shared = {
    "deletion_protection.enabled": "false",
    "ipv6.deny_all_igw_traffic": String(scheme === "internal"),
    "zonal_shift.config.enabled": "false",
  };
  if (type === "network") {
    return {
      ...shared,
      ...logs("access_logs"),
      "load_balancing.cross_zone.enabled": "false",
      "dns_record.client_routing_policy": "any_availability_zone",
    };
  }
  return {
    ...shared,
    ...logs("access_logs", "connection_logs", "health_check_logs"),
    "idle_timeout.timeout_seconds": "60",
    "client_keep_alive.seconds": "3600",
    "routing.http.desync_mitigation_mode": "defensive",
    "routing.http.drop_invalid_header_fields.enabled": "false",
    "routing.http.preserve_host_header.enabled": "false",
    "routing.http.x_amzn_tls_version_and_cipher_suite.enabled": "false",
    "routing.http.xff_client_port.enabled": "false",
    "routing.http.xff_header_processing.mode": "append",
    "routing.http2.enabled": "true",
    "waf.fail_open.enabled": "false",
  };
}

export function defaultTargetGroupAttributes(group: { protocol: string; targetType: string }): Attributes {
  const health = "target_group_health";
  const shared = {
    "deregistration_delay.timeout_seconds": "300",
    "stickiness.enabled": "false",
    "load_balancing.cross_zone.enabled": "use_load_balancer_configuration",
    [`${health}.dns_failover.minimum_healthy_targets.count`]: "1",
    [`${health}.dns_failover.minimum_healthy_targets.percentage`]: "off",
    [`${health}.unhealthy_state_routing.minimum_healthy_targets.count`]: "1",
    [`${health}.unhealthy_state_routing.minimum_healthy_targets.percentage`]: "off",
  };
  if (group.protocol.startsWith("HTTP")) {
    return {
      ...shared,
      "load_balancing.algorithm.type": "round_robin",
      "load_balancing.algorithm.anomaly_mitigation": "off",
      "slow_start.duration_seconds": "0",
      "stickiness.type": "lb_cookie",
      "stickiness.lb_cookie.duration_seconds": "86400",
      "stickiness.app_cookie.duration_seconds": "86400",
    };
  }
  const isStream = group.protocol === "TCP" || group.protocol === "TLS";
  return {
    ...shared,
    "proxy_protocol_v2.enabled": "false",
    "preserve_client_ip.enabled": String(!(isStream && group.targetType === "ip")),
    "deregistration_delay.connection_termination.enabled": String(!isStream),
    "target_health_state.unhealthy.connection_termination.enabled": "true",
    "target_health_state.unhealthy.draining_interval_seconds": "0",
  };
}

export function defaultListenerAttribute(key: string): string | undefined {
  if (key === "tcp.idle_timeout.seconds") return "350";
  if (key === "routing.http.response.server.enabled") return "true";
  return key.endsWith(".header_value") || key.endsWith(".header_name") ? "" : undefined;
}
