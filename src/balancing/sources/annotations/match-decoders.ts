import { unique } from "../../../common/collections.ts";
import { choice, type Parser, word } from "../../../settings/parsers.ts";
import type { Condition, Transform } from "../../model/routing.ts";
import { cidr } from "./addresses.ts";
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
import { identifier, matching } from "./values.ts";

interface ConditionConfig {
  readonly condition: Condition;
  /** Its field is not in AWS's exact spelling, so upstream leaves it out of the rule. */
  readonly isLoose: boolean;
}

const field = choice("host-header", "path-pattern", "http-header", "http-request-method", "query-string", "source-ip");
const method = matching("method", /^[A-Z_-]{1,40}$/, "a method such as GET", (raw) => word(raw).toUpperCase());
const someText = scalar(matching("value", /./s, "a value that is not empty", String));

/** AWS keeps a rule's ranges as they were written, so they are checked but not rewritten. */
export const sourceRange: Parser<string> = {
  type: cidr.type,
  parse(raw) {
    const range = cidr.parse(raw);
    return raw.includes("/") ? word(raw) : range;
  },
};

function patternsOf(fields: JsonObjectReader): { values: string[]; regex: boolean } {
  const values = fields.optional("values", listDecoder(someText)) ?? [];
  const regexValues = fields.optional("regexValues", listDecoder(someText)) ?? [];
  const regex = regexValues.length > 0;
  if (regex === values.length > 0) {
    const fault = regex ? "has both values and regexValues" : "has no values";
    refuse(fields.path, fault, "Give either values or regexValues.");
  }
  return { values: unique(regex ? regexValues : values), regex };
}

const valuesOf = <T>(item: JsonDecoder<T>): JsonDecoder<T[]> =>
  objectDecoder((fields) => unique(fields.required("values", listDecoder(item, 1))));

const queryPair = objectDecoder((fields) => ({
  key: fields.optional("key", verbatim) || undefined,
  value: fields.required("value", someText),
}));

const headerConfig = objectDecoder((fields) => ({
  name: fields.required("httpHeaderName", scalar(identifier)),
  ...patternsOf(fields),
}));

function conditionOf(fields: JsonObjectReader): Condition {
  const name = fields.required("field", scalar(field));
  switch (name) {
    case "host-header":
      return { field: name, ...fields.required("hostHeaderConfig", objectDecoder(patternsOf)) };
    case "path-pattern":
      return { field: name, ...fields.required("pathPatternConfig", objectDecoder(patternsOf)) };
    case "http-header":
      return { field: name, ...fields.required("httpHeaderConfig", headerConfig) };
    case "http-request-method":
      return { field: name, values: fields.required("httpRequestMethodConfig", valuesOf(scalar(method))) };
    case "query-string":
      return { field: name, values: fields.required("queryStringConfig", valuesOf(queryPair)) };
    case "source-ip":
      return { field: name, values: fields.required("sourceIPConfig", valuesOf(scalar(sourceRange))) };
  }
}

export const conditions: Parser<ConditionConfig[]> = json(
  listDecoder(
    objectDecoder((fields) => {
      const condition = conditionOf(fields);
      return { condition, isLoose: fields.required("field", verbatim) !== condition.field };
    }),
  ),
);

const rewrite = objectDecoder((fields) => ({
  regex: fields.required("regex", someText),
  replace: fields.optional("replace", verbatim) ?? "",
}));
const rewriteConfig = objectDecoder((fields) => fields.required("rewrites", listDecoder(rewrite, 1)));

export const transforms: Parser<Transform[]> = json(
  listDecoder(
    objectDecoder((fields) => {
      const type = fields.required("type", scalar(choice("url-rewrite", "host-header-rewrite")));
      const config = type === "url-rewrite" ? "urlRewriteConfig" : "hostHeaderRewriteConfig";
      return { type, rewrites: fields.required(config, rewriteConfig) };
    }),
  ),
);
