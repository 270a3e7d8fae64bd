// Finds CloudTrail records in whatever the console, the CLI, a log file or EventBridge wraps them in.

import { parseTime } from "../../api/time.ts";
import { UserError } from "../../common/errors.ts";
import { deepestNesting, looseValues } from "./loose-json.ts";

/** What is absent or redacted is undefined. */
export interface TrailRecord {
  readonly eventName: string;
  readonly eventSource: string | undefined;
  readonly time: number | undefined;
  readonly region: string | undefined;
  readonly identityType: string | undefined;
  readonly invokedBy: string | undefined;
  /** The caller's ARN as it is written, whatever was redacted. */
  readonly principal: string | undefined;
  readonly roleName: string | undefined;
  readonly account: string | undefined;
  /** The service that owns the role, if it is service-linked. */
  readonly linkedService: string | undefined;
  readonly sourceAddress: string | undefined;
  readonly userAgent: string | undefined;
  readonly isRead: boolean;
  readonly errorCode: string | undefined;
  readonly errorMessage: string | undefined;
  /** The request, the response and the list of resources. */
  readonly payload: readonly unknown[];
}

export type JsonObject = Readonly<Record<string, unknown>>;

export const isJsonObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const redaction =
  /redact|HIDDEN_DUE_TO|\*\*|x{4}|^x+$|^[*.…-]+$|<[^<>]{0,60}>|^\[?(removed|hidden|masked|omitted)\]?$/i;

export const isRedacted = (text: string): boolean => redaction.test(text);

/** No field that is read is longer in a real record. */
const longestField = 2048;

function textAt(value: unknown, ...path: string[]): string | undefined {
  const found = path.reduce((at, key) => (isJsonObject(at) && Object.hasOwn(at, key) ? at[key] : undefined), value);
  return (typeof found === "string" && found.slice(0, longestField).trim()) || undefined;
}

const legible = (text: string | undefined): string | undefined => (text && !isRedacted(text) ? text : undefined);

const identityTypes =
  "Root IAMUser AssumedRole Role FederatedUser Directory AWSAccount AWSService IdentityCenterUser SAMLUser WebIdentityUser";

/** Any other word tells nothing of the caller. */
function identityTypeOf(text = ""): string | undefined {
  return identityTypes.split(" ").find((type) => type.toLowerCase() === text.toLowerCase());
}

/** Log tools rewrite times with a space, or with no colon in the offset. */
function timeOf(text = ""): number | undefined {
  return parseTime(text.replace(" ", "T").replace(/([+-]\d\d)(\d\d)$/, "$1:$2"));
}

function recordOf(fields: JsonObject, eventName: string): TrailRecord {
  const identity = (...path: string[]): string | undefined => textAt(fields.userIdentity, ...path);
  const issuer = (key: string): string | undefined => identity("sessionContext", "sessionIssuer", key);
  const principal = identity("arn");
  const userAgent = textAt(fields, "userAgent");
  const roleName = /:assumed-role\/([^/]+)\//.exec(principal ?? "")?.[1];
  return {
    eventName,
    eventSource: legible(textAt(fields, "eventSource")),
    time: timeOf(textAt(fields, "eventTime")),
    region: legible(textAt(fields, "awsRegion")),
    identityType: identityTypeOf(identity("type")),
    invokedBy: legible(identity("invokedBy")),
    principal: principal?.startsWith("arn:") ? principal : legible(identity("userName")),
    roleName: legible(roleName) ?? (issuer("type") === "Role" ? legible(issuer("userName")) : undefined),
    account: /^\d{12}$/.exec(identity("accountId") ?? "")?.[0],
    linkedService: legible(/:role\/aws-service-role\/([^/]+)\//.exec(issuer("arn") ?? "")?.[1]),
    sourceAddress: legible(textAt(fields, "sourceIPAddress")),
    // One that was blanked only in part still names its program.
    userAgent: userAgent?.includes("/") ? userAgent : legible(userAgent),
    isRead: typeof fields.readOnly === "boolean" ? fields.readOnly : /^(Describe|List|Get)[A-Z]/.test(eventName),
    errorCode: textAt(fields, "errorCode"),
    errorMessage: textAt(fields, "errorMessage"),
    payload: [fields.requestParameters, fields.responseElements, fields.resources],
  };
}

/** Of log files, lookup-events, EventBridge, SNS and CloudWatch Logs. */
const wrappers = ["Records", "Events", "CloudTrailEvent", "detail", "Message", "events", "logEvents", "message"];

export interface Trail {
  readonly records: readonly TrailRecord[];
  /** How many values were no record, and held none. */
  readonly others: number;
}

/** @throws UserError when the text is damaged or holds no record */
export function readTrail(text: string, name: string): Trail {
  if (/^[^\n{[]{0,200}\bEvent (name|time)"?[,;]/i.test(text)) {
    throw new UserError(`${name}:1: The console's CSV leaves out who made each call. Download the events as JSON.`);
  }
  const records: TrailRecord[] = [];
  let others = 0;
  const contentsOf = (value: unknown): readonly unknown[] | undefined => {
    if (Array.isArray(value)) return value;
    if (typeof value === "string" && /^\s*[{[]/.test(value)) return looseValues(value, `A record quoted in ${name}`);
    if (!isJsonObject(value)) return undefined;
    const wrapper = wrappers.find((key) => Object.hasOwn(value, key));
    return wrapper === undefined ? undefined : [value[wrapper]];
  };
  const visit = (value: unknown, depth: number): void => {
    const eventName = textAt(value, "eventName");
    if (isJsonObject(value) && eventName) return void records.push(recordOf(value, eventName));
    const contents = depth < deepestNesting ? contentsOf(value) : undefined;
    if (!contents && isJsonObject(value)) others++;
    for (const inner of contents ?? []) visit(inner, depth + 1);
  };
  visit(looseValues(text, name), 0);
  if (records.length > 0) return { records, others };
  throw new UserError(
    `There is no CloudTrail record in ${name}: nothing in it has an eventName. Give the JSON of an event from the console, aws cloudtrail lookup-events, a log file or EventBridge.`,
  );
}
