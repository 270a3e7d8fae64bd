// The Cluster Autoscaler's --cloud-config: an INI file, of which only the ServiceOverride sections count.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { UserError } from "../common/errors.ts";
import { listInWords, nearestWord, quote } from "../common/text.ts";
import { decodeText, readBytes } from "../settings/input/bytes.ts";
import { type Endpoint, isUrl, serviceKey } from "./services.ts";

const required = ["Service", "Region", "URL", "SigningRegion"] as const;
const keys = [...required, "SigningMethod", "SigningName"] as const;
type Key = (typeof keys)[number];

/** The Cluster Autoscaler ignores the others, which a file shared with the cloud controller manager may name. */
const services = ["ec2", "autoscaling", "eks", "pricing"];
const mostBytes = 64 * 1024;

interface Located {
  readonly text: string;
  /** As `file:line`. */
  readonly where: string;
}

type Override = Partial<Record<Key, Located>> & { readonly header: Located };

function refuse({ where }: Located, mistake: string): never {
  throw new UserError(`${where}: ${mistake}`);
}

/** `;` and `#` begin a comment, unless they are in quotes. */
const withoutComment = (line: string): string => /^(?:"[^"]*"?|[^";#])*/.exec(line)?.[0].trim() ?? "";

/** Undefined for `[Global]`. */
function labelOf(line: Located): string | undefined {
  const [, name = "", label] = /^\[\s*([\w-]+)\s*(?:"([^"]+)"\s*)?\]$/.exec(line.text) ?? [];
  if (/^global$/i.test(name)) return undefined;
  if (/^serviceoverride$/i.test(name) && label !== undefined) return label;
  return refuse(line, `${quote(line.text)} is no known section. Write [Global], or as in [ServiceOverride "ec2"].`);
}

function settingOf(line: Located): [Key, Located] {
  const [, name = "", value = ""] = /^([\w-]+)\s*=(.*)$/.exec(line.text) ?? [];
  if (!name) refuse(line, "This is neither a section nor a setting. Write it as in Service = ec2.");
  const key = keys.find((one) => one.toLowerCase() === name.toLowerCase());
  if (!key)
    refuse(line, `The key ${quote(name)} is unknown. Write ${nearestWord(name, keys) ?? listInWords(keys, "or")}.`);
  return [key, { ...line, text: value.replaceAll('"', "").trim() }];
}

/** Sections of one label add up, and the later value wins. */
function overridesIn(text: string, name: string): Override[] {
  const overrides = new Map<string, Override>();
  let current: Override | "global" | undefined;
  for (const [index, raw] of text.split("\n").entries()) {
    const line = { text: withoutComment(raw), where: `${name}:${index + 1}` };
    if (line.text.startsWith("[")) {
      const label = labelOf(line);
      if (label !== undefined && !overrides.has(label)) overrides.set(label, { header: line });
      current = label === undefined ? "global" : overrides.get(label);
    } else if (line.text !== "" && current !== "global") {
      if (!current) refuse(line, 'This comes before any section. Begin with a line such as [ServiceOverride "ec2"].');
      const [key, value] = settingOf(line);
      current[key] = value;
    }
  }
  return [...overrides.values()];
}

function requiredOf(override: Override, key: (typeof required)[number]): Located {
  const value = override[key];
  if (value?.text) return value;
  return refuse(override.header, `This section has no ${key}. Give it ${listInWords(required)}.`);
}

/** A stray character would leave the section unused, and send its calls to the public endpoint. */
function wordOf(override: Override, key: "Service" | "Region" | "SigningRegion"): string {
  const value = requiredOf(override, key);
  if (/^[a-z0-9][\w.-]*$/i.test(value.text)) return value.text;
  const [what, example] = key === "Service" ? ["the name of a service", "ec2"] : ["a region", "eu-west-1"];
  return refuse(value, `${quote(value.text)} is not ${what}. Write it as in ${example}.`);
}

function endpointOf(override: Override, service: string): Endpoint {
  const url = requiredOf(override, "URL");
  if (!isUrl(url.text)) refuse(url, `${quote(url.text)} is not a URL. Write it as https://HOST.`);
  const { SigningName: name } = override;
  if (name?.text && name.text !== service) refuse(name, `Ballast signs these calls as ${service}. Remove SigningName.`);
  return { url: url.text, signingRegion: wordOf(override, "SigningRegion") };
}

/**
 * The endpoints for one region, by `serviceKey`.
 * @throws UserError
 */
export function parseCloudConfig(text: string, name: string, region: string): Map<string, Endpoint> {
  const endpoints = new Map<string, Endpoint>();
  for (const override of overridesIn(text, name)) {
    const service = serviceKey(wordOf(override, "Service"));
    if (wordOf(override, "Region").toLowerCase() !== region || !services.includes(service)) continue;
    if (endpoints.has(service)) refuse(override.header, `${service} in ${region} has a section already. Keep one.`);
    endpoints.set(service, endpointOf(override, service));
  }
  return endpoints;
}

/** @throws UserError */
export async function readCloudConfig(given: string, region: string): Promise<Map<string, Endpoint>> {
  // The Cluster Autoscaler's image works in /, and its manual gives a relative path.
  const path = existsSync(given) ? given : resolve("/", given);
  const bytes = await readBytes(path, mostBytes).catch((error: unknown) => {
    throw error instanceof UserError
      ? new UserError(`${error.message} Correct --cloud-config, or mount the file.`)
      : error;
  });
  if (!bytes)
    throw new UserError(
      `${path} is larger than ${mostBytes / 1024} KiB. Check that --cloud-config names the right file.`,
    );
  return parseCloudConfig(decodeText(bytes, path), path, region);
}
