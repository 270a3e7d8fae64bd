// What Kubernetes adds to CEL for device selectors: quantities, semantic versions and the variable `device`.
import { Environment, type Optional } from "@marcbachmann/cel-js";
import { parseQuantity } from "../../../api/quantity.ts";
import { compareText } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import type { Device, DeviceAttribute } from "../objects.ts";

const nanosPerUnit = 1_000_000_000n;
const signOf = (difference: bigint | number): bigint => BigInt(Math.sign(Number(difference)));

class Quantity {
  readonly nanos: bigint;

  constructor(nanos: bigint) {
    this.nanos = nanos;
  }

  compareTo(other: Quantity): bigint {
    return signOf(this.nanos - other.nanos);
  }
}

const versionSyntax = /^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-([\da-z.-]+))?(?:\+[\da-z.-]+)?$/i;

function compareIdentifiers(a: string | undefined, b: string | undefined): bigint {
  if (a === undefined || b === undefined) return signOf(Number(a !== undefined) - Number(b !== undefined));
  const [isNumber, otherIsNumber] = [/^\d+$/.test(a), /^\d+$/.test(b)];
  if (isNumber && otherIsNumber) return signOf(BigInt(a) - BigInt(b));
  return signOf(Number(otherIsNumber) - Number(isNumber) || compareText(a, b));
}

class Semver {
  readonly core: readonly string[];
  readonly preRelease: readonly string[];

  constructor(text: string) {
    const [, major, minor = "", patch = "", preRelease] = versionSyntax.exec(text) ?? [];
    if (major === undefined) throw new Error(`${quote(text)} is not a semantic version`);
    this.core = [major, minor, patch];
    this.preRelease = preRelease?.split(".") ?? [];
  }

  compareTo(other: Semver): bigint {
    // A release comes after its pre-releases.
    const [ours = [], theirs = []] = [this, other].map(({ core, preRelease }) => [
      ...core,
      preRelease.length > 0 ? "0" : "1",
      ...preRelease,
    ]);
    const longer = ours.length > theirs.length ? ours : theirs;
    return longer.map((_, index) => compareIdentifiers(ours[index], theirs[index])).find(Boolean) ?? 0n;
  }
}

function quantityOf(text: string): Quantity {
  const nanos = parseQuantity(text);
  if (nanos === undefined) throw new Error(`${quote(text)} is not a quantity`);
  return new Quantity(nanos);
}

/** Drops a leading `v` and leading zeros, and supplies a missing minor or patch number. */
function normalized(version: string): string {
  return version.replace(/^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?/, (_, major: string, minor = "0", patch = "0") =>
    [major, minor, patch].map(BigInt).join("."),
  );
}

/** Attributes or capacities by domain. A domain that the device lacks is empty. */
class Domains extends Map<string, Map<string, unknown>> {
  override get(domain: string): Map<string, unknown> {
    return super.get(domain) ?? new Map();
  }
}

function byDomain<T>(values: Readonly<Record<string, T>>, convert: (value: T) => unknown): Domains {
  const domains = new Domains();
  for (const [key, value] of Object.entries(values)) {
    const [domain = "", name = ""] = key.split("/");
    domains.set(domain, domains.get(domain).set(name, convert(value)));
  }
  return domains;
}

function attributeValue(value: DeviceAttribute): unknown {
  if (typeof value === "object") return new Semver(value.version);
  return typeof value === "number" ? BigInt(value) : value;
}

export function variablesOf({ driver, attributes, capacity, unsupported }: Device): { device: unknown } {
  const allowMultipleAllocations = unsupported === "consumable capacity";
  const values = { attributes: byDomain(attributes, attributeValue), capacity: byDomain(capacity, quantityOf) };
  return { device: { driver, allowMultipleAllocations, ...values } };
}

function addComparisons<T extends { compareTo(other: T): bigint }>(environment: Environment, type: string): void {
  environment
    .registerOperator(`${type} == ${type}`, (a: T, b: T) => a.compareTo(b) === 0n)
    .registerFunction(`${type}.compareTo(${type}): int`, (a: T, b: T) => a.compareTo(b))
    .registerFunction(`${type}.isGreaterThan(${type}): bool`, (a: T, b: T) => a.compareTo(b) > 0n)
    .registerFunction(`${type}.isLessThan(${type}): bool`, (a: T, b: T) => a.compareTo(b) < 0n);
}

function addQuantities(environment: Environment): void {
  const isInteger = ({ nanos }: Quantity): boolean => nanos % nanosPerUnit === 0n;
  environment
    .registerType("Quantity", { ctor: Quantity, fields: {} })
    .registerFunction("quantity(string): Quantity", quantityOf)
    .registerFunction("isQuantity(string): bool", (text: string) => parseQuantity(text) !== undefined)
    .registerFunction("sign(Quantity): int", ({ nanos }: Quantity) => signOf(nanos))
    .registerFunction("Quantity.sign(): int", ({ nanos }: Quantity) => signOf(nanos))
    .registerFunction("Quantity.isInteger(): bool", isInteger)
    .registerFunction("Quantity.asApproximateFloat(): double", ({ nanos }: Quantity) => Number(nanos) / 1e9)
    .registerFunction("Quantity.asInteger(): int", (quantity: Quantity) => {
      if (!isInteger(quantity)) throw new Error("the quantity is not an integer");
      return quantity.nanos / nanosPerUnit;
    });
  for (const [name, sign] of Object.entries({ add: 1n, sub: -1n })) {
    const plus = ({ nanos }: Quantity, other: Quantity | bigint): Quantity =>
      new Quantity(nanos + sign * (typeof other === "bigint" ? other * nanosPerUnit : other.nanos));
    for (const type of ["Quantity", "int"]) environment.registerFunction(`Quantity.${name}(${type}): Quantity`, plus);
  }
  addComparisons<Quantity>(environment, "Quantity");
}

function addVersions(environment: Environment): void {
  const read = (text: string, normalizes = false): string => (normalizes ? normalized(text) : text);
  environment.registerType("Semver", { ctor: Semver, fields: {} });
  for (const parameters of ["string", "string, bool"]) {
    environment
      .registerFunction(`semver(${parameters}): Semver`, (text: string, flag?: boolean) => new Semver(read(text, flag)))
      .registerFunction(`isSemver(${parameters}): bool`, (text: string, flag?: boolean) =>
        versionSyntax.test(read(text, flag)),
      );
  }
  for (const [index, name] of ["major", "minor", "patch"].entries())
    environment.registerFunction(`Semver.${name}(): int`, ({ core }: Semver) => BigInt(core[index] ?? 0));
  addComparisons<Semver>(environment, "Semver");
}

export function createEnvironment(): Environment {
  const environment = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false })
    .registerVariable("device", "map")
    .registerType("Domains", Domains)
    .registerOperator("string in Domains", (domain: string, domains: Domains) => domains.has(domain))
    .registerFunction("size(Domains): int", ({ size }: Domains) => BigInt(size))
    .registerFunction("Domains.size(): int", ({ size }: Domains) => BigInt(size))
    .registerFunction("hasValue(optional<A>): bool", (optional: Optional) => optional.hasValue());
  addQuantities(environment);
  addVersions(environment);
  return environment;
}
