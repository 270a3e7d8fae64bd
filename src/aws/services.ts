import { UserError } from "../common/errors.ts";
import { listInWords, quote } from "../common/text.ts";
import { InvalidValue } from "../settings/parsers.ts";

/** Those that Ballast or the controllers it replaces call. */
const serviceIds = [
  "Elastic Load Balancing v2",
  "EC2",
  "Auto Scaling",
  "EKS",
  "ACM",
  "WAFV2",
  "Shield",
  "SQS",
  "STS",
  "IAM",
  "Service Quotas",
  "Resource Groups Tagging API",
  "WAF Regional",
  "Global Accelerator",
  "Route 53",
  "Pricing",
];

/** Service IDs are compared without spaces or case, since the Go and JavaScript SDKs spell them alike but people do not. */
export const serviceKey = (service: string): string => service.replace(/[\s_-]/g, "").toLowerCase();

/** @throws InvalidValue */
export function checkServiceId(typed: string): void {
  if (serviceIds.some((id) => serviceKey(id) === serviceKey(typed))) return;
  throw new InvalidValue(`${quote(typed)} is not a service ID`, `Write ${listInWords(serviceIds, "or", Infinity)}.`);
}

export interface Endpoint {
  readonly url: string;
  /** Otherwise calls are signed for the region that they are about. */
  readonly signingRegion?: string;
}

export const isUrl = (text: string): boolean => /^https?:\/\//i.test(text) && URL.canParse(text);

/** `--aws-api-endpoints`, by `serviceKey`. */
export function readEndpoints(given: Readonly<Record<string, string>>): Map<string, Endpoint> {
  try {
    return new Map(
      Object.entries(given).map(([id, url]) => {
        checkServiceId(id);
        if (isUrl(url)) return [serviceKey(id), { url }];
        throw new InvalidValue(`${quote(url)} is not a URL`, "Write it as https://HOST.");
      }),
    );
  } catch (error) {
    throw error instanceof InvalidValue ? new UserError(`--aws-api-endpoints: ${error.message}`) : error;
  }
}
