// What the name of an instance type tells. That takes no call to AWS, and holds for the c, m and r families.
import type { Labels } from "../../../scaling/fit/index.ts";
import type { InstanceType } from "../../../scaling/groups/index.ts";

const plainName = /^([cmr])([5-9])([aig]?)(d?)\.(large|(2|4|8|12|16)?xlarge)$/;
const gibPerCpu: Readonly<Record<string, number>> = { c: 2, m: 4, r: 8 };
const manufacturers: Readonly<Record<string, string>> = { a: "amd", g: "aws" };

/** The generations and processors that are tried, the usually cheaper first. */
export const series = ["6a", "6i", "7i", "7a", "5", "6g", "7g", "8g"];
const triedSizes = ["large", "xlarge", "2xlarge", "4xlarge", "8xlarge"];

/** As in `c6a.large` to `r6a.8xlarge`. */
export const namesIn = (oneSeries: string): string[] =>
  Object.keys(gibPerCpu).flatMap((category) => triedSizes.map((size) => `${category}${oneSeries}.${size}`));

/** `6a` of `m6a.large`. */
export const seriesOf = (name: string): string | undefined => plainName.exec(name)?.slice(2, 5).join("");

/** The fewest that any of these families has. */
function networkOf(cpus: number): Pick<InstanceType, "interfaces" | "addressesPerInterface"> {
  if (cpus <= 2) return { interfaces: 3, addressesPerInterface: 10 };
  return cpus <= 8 ? { interfaces: 4, addressesPerInterface: 15 } : { interfaces: 8, addressesPerInterface: 30 };
}

export function sizedType(
  size: Pick<InstanceType, "name" | "cpus" | "memoryMiB" | "architecture" | "devices">,
): InstanceType {
  return { ...size, ...networkOf(size.cpus), attachments: { limit: 27, shared: true } };
}

/** Undefined for burstable, flex, metal and accelerated types, which are no like-for-like replacement. */
export function typeNamed(name: string): InstanceType | undefined {
  const [, category = "", , processor, , size, multiple = "1"] = plainName.exec(name) ?? [];
  const ratio = gibPerCpu[category];
  if (ratio === undefined) return undefined;
  const cpus = size === "large" ? 2 : 4 * Number(multiple);
  const architecture = processor === "g" ? "arm64" : "amd64";
  return sizedType({ name, cpus, memoryMiB: cpus * ratio * 1024, architecture, devices: {} });
}

const prefixes = ["karpenter.k8s.aws", "eks.amazonaws.com"];

/** Those of Karpenter and of EKS Auto Mode that follow from the instance type. */
export const describesType = (key: string): boolean => prefixes.some((prefix) => key.startsWith(`${prefix}/instance-`));

/** What a NodePool's requirements may ask of a type. */
export function labelsOfType({ name, cpus, memoryMiB }: InstanceType): Labels {
  const [, category, generation = "", processor = ""] = plainName.exec(name) ?? [];
  if (category === undefined) return {};
  const [family = "", size = ""] = name.split(".");
  const facts = {
    ...{ category, generation, family, size, cpu: `${cpus}`, memory: `${memoryMiB}`, hypervisor: "nitro" },
    "cpu-manufacturer": manufacturers[processor] ?? "intel",
  };
  return Object.fromEntries(
    prefixes.flatMap((prefix) => Object.entries(facts).map(([fact, value]) => [`${prefix}/instance-${fact}`, value])),
  );
}
