import type { RewriteConfig, RuleCondition, RuleTransform } from "@aws-sdk/client-elastic-load-balancing-v2";
import { RE2JS } from "re2js";
import { canonicalCidr } from "../ec2/addresses.ts";
import type { Quotas } from "../world.ts";
import { hasRepeats, invalid, matching, oneOf } from "./checks.ts";

export interface Patterns {
  Values?: string[];
  RegexValues?: string[];
}

const configNames = {
  "host-header": "HostHeaderConfig",
  "path-pattern": "PathPatternConfig",
  "http-header": "HttpHeaderConfig",
  "http-request-method": "HttpRequestMethodConfig",
  "query-string": "QueryStringConfig",
  "source-ip": "SourceIpConfig",
} as const;
const repeatable = ["http-header", "query-string"] as const;
const single = ["host-header", "path-pattern", "http-request-method", "source-ip"] as const;

const hostPattern = /^(?=.*[.*])[\w.*?-]+$/;
const pathPattern = /^[\w\-.$/~"'@:+&*?]+$/;
const visible = /^[ -~]+$/;

function checkRegex(source: string | undefined, longest: number): void {
  const pattern = matching("Regular expression", source, visible, longest);
  try {
    RE2JS.compile(pattern);
  } catch {
    invalid(`The regular expression '${pattern}' is not valid`);
  }
}

function patternsOf({ Values = [], RegexValues = [] }: Patterns, allowed: RegExp): Patterns {
  if (Values.length > 0 && RegexValues.length > 0) invalid("A condition cannot have both values and regex values");
  for (const value of Values) matching("Condition value", value, allowed, 128);
  for (const value of RegexValues) checkRegex(value, 128);
  return RegexValues.length > 0 ? { RegexValues } : { Values };
}

function fieldOf(condition: RuleCondition): keyof typeof configNames {
  const Field = oneOf("Condition field", condition.Field, [...single, ...repeatable]);
  const stray = Object.values(configNames).find((name) => name !== configNames[Field] && condition[name]);
  if (stray) invalid(`${stray} cannot be specified for a condition of type '${Field}'`);
  if ((condition.Values?.length || condition.RegexValues?.length) && condition[configNames[Field]]) {
    invalid(`You cannot provide both Values and ${configNames[Field]} for a condition of type '${Field}'`);
  }
  return Field;
}

function typed(condition: RuleCondition): RuleCondition {
  const Field = fieldOf(condition);
  switch (Field) {
    case "host-header":
      return { Field, HostHeaderConfig: patternsOf(condition.HostHeaderConfig ?? condition, hostPattern) };
    case "path-pattern":
      return { Field, PathPatternConfig: patternsOf(condition.PathPatternConfig ?? condition, pathPattern) };
    case "http-header": {
      const config = condition.HttpHeaderConfig ?? {};
      const HttpHeaderName = matching("Header name", config.HttpHeaderName, /^(?!host$)[\w!#$%&'+.^`|~-]+$/i, 40);
      return { Field, HttpHeaderConfig: { HttpHeaderName, ...patternsOf(config, visible) } };
    }
    case "http-request-method":
      for (const method of valuesOf(condition)) matching("Request method", method, /^[A-Z_-]+$/, 40);
      return { Field, HttpRequestMethodConfig: condition.HttpRequestMethodConfig };
    case "query-string":
      for (const { Key, Value } of condition.QueryStringConfig?.Values ?? []) {
        if (Key) matching("Query key", Key, visible, 128);
        matching("Query value", Value, visible, 128);
      }
      return { Field, QueryStringConfig: condition.QueryStringConfig };
    case "source-ip":
      for (const cidr of valuesOf(condition)) if (!canonicalCidr(cidr)) invalid(`'${cidr}' is not a valid CIDR block`);
      return { Field, SourceIpConfig: condition.SourceIpConfig };
  }
}

function patternsIn(condition: RuleCondition): Patterns {
  const { HostHeaderConfig, PathPatternConfig, HttpHeaderConfig, HttpRequestMethodConfig, SourceIpConfig } = condition;
  return HostHeaderConfig ?? PathPatternConfig ?? HttpHeaderConfig ?? HttpRequestMethodConfig ?? SourceIpConfig ?? {};
}

function valuesOf(condition: RuleCondition): string[] {
  const pairs = condition.QueryStringConfig?.Values?.map(({ Key = "", Value }) => `${Key}=${Value}`);
  return pairs ?? patternsIn(condition).Values ?? [];
}

/** A network listener's rule matches the client's address family, and nothing else. */
export function storedNetworkConditions([condition, ...more]: readonly RuleCondition[] = []): RuleCondition[] {
  if (!condition || more.length > 0 || fieldOf(condition) !== "source-ip" || valuesOf(condition).length > 0) {
    invalid("A rule of a Network Load Balancer must have one 'source-ip' condition, with only an IP address type");
  }
  const IpAddressType = oneOf("IP address type", condition.SourceIpConfig?.IpAddressType, ["ipv4", "ipv6"]);
  return [{ Field: "source-ip", SourceIpConfig: { IpAddressType } }];
}

/** Checks conditions, and gives them in their typed form. */
export function storedConditions(given: readonly RuleCondition[] | undefined, quotas: Quotas): RuleCondition[] {
  if (!given?.length) invalid("A rule must have at least one condition");
  const conditions = given.map(typed);
  const twice = single.find((field) => conditions.filter(({ Field }) => Field === field).length > 1);
  if (twice) invalid(`A rule can only have one '${twice}' condition`);
  const values = conditions.map((condition) => patternsIn(condition).RegexValues ?? valuesOf(condition));
  if (values.some((list) => list.length === 0)) invalid("A condition must have at least one value");
  if (values.flat().length > quotas.conditionValuesPerRule) {
    invalid(`A rule can only have '${quotas.conditionValuesPerRule}' condition values and regex values`);
  }
  if (conditions.flatMap(valuesOf).join("").replace(/[^*?]/g, "").length > quotas.conditionWildcardsPerRule) {
    invalid(`A rule can only have '${quotas.conditionWildcardsPerRule}' wildcard characters`);
  }
  return conditions;
}

/** Hosts and paths come back in both forms. AWS promises no order, so the fields come in reverse alphabetical order. */
export function conditionsView(conditions: readonly RuleCondition[]): RuleCondition[] {
  return conditions
    .map((condition) => ({ ...condition, ...(condition.HostHeaderConfig ?? condition.PathPatternConfig) }))
    .sort(({ Field: a = "" }, { Field: b = "" }) => b.localeCompare(a, "en"));
}

export function rewritesOf({ Type, UrlRewriteConfig, HostHeaderRewriteConfig }: RuleTransform): RewriteConfig[] {
  return (Type === "url-rewrite" ? UrlRewriteConfig : HostHeaderRewriteConfig)?.Rewrites ?? [];
}

export function storedTransforms(transforms: RuleTransform[]): RuleTransform[] {
  if (hasRepeats(transforms.map(({ Type }) => Type))) invalid("A rule can only have one transform of each type");
  for (const transform of transforms) {
    const type = oneOf("Transform type", transform.Type, ["url-rewrite", "host-header-rewrite"]);
    const [rewrite, ...more] = rewritesOf(transform);
    if (!rewrite || more.length > 0) invalid(`A transform of type '${type}' must have exactly one rewrite`);
    checkRegex(rewrite.Regex, 1024);
    matching("Replacement", rewrite.Replace, /^[ -~]*$/, 1024);
  }
  return transforms;
}
