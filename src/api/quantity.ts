// Kubernetes quantities, such as `250m`, `1.5Gi` and `12e6`, read without floating-point error.

const syntax = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([+-]?\d+)|([numkMGTPE]))?$/;
const binaryPrefixes = "KMGTPE";
const powersOfTen: Readonly<Record<string, number>> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const longestText = 128;
const largestExponent = 256;
const nanosPerUnit = 1_000_000_000n;
const largestNanos = (2n ** 63n - 1n) * nanosPerUnit;

/**
 * The quantity in billionths, the finest step that Kubernetes keeps, or undefined when it is malformed.
 * Finer amounts round away from zero, and the size is capped at 2^63 - 1 units.
 */
export function parseQuantity(quantity: string | number | undefined): bigint | undefined {
  const text = String(quantity ?? "");
  const match = text.length > longestText ? null : syntax.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", binary, exponent, decimal = ""] = match;
  if (whole === "" && fraction === "") return undefined;

  let digits = BigInt(whole + fraction);
  if (binary) digits *= 1024n ** BigInt(binaryPrefixes.indexOf(binary) + 1);
  // Beyond this exponent any allowed digits hit the cap or the finest step, so huge powers need not be computed.
  const stated = Math.max(-largestExponent, Math.min(largestExponent, Number(exponent ?? powersOfTen[decimal] ?? 0)));
  const power = stated + 9 - fraction.length;
  const nanos = power >= 0 ? digits * 10n ** BigInt(power) : divideOutwards(digits, 10n ** BigInt(-power));
  const capped = nanos > largestNanos ? largestNanos : nanos;
  return sign === "-" ? -capped : capped;
}

/** Thousandths, rounded away from zero: the scheduler's unit for CPU. Exact up to 2^53. */
export function milliValue(quantity: string | number | undefined): number | undefined {
  return inSteps(quantity, nanosPerUnit / 1000n);
}

/** Whole units, rounded away from zero: the scheduler's unit for all but CPU. Exact up to 2^53. */
export function wholeValue(quantity: string | number | undefined): number | undefined {
  return inSteps(quantity, nanosPerUnit);
}

function inSteps(quantity: string | number | undefined, step: bigint): number | undefined {
  const nanos = parseQuantity(quantity);
  return nanos === undefined ? undefined : Number(divideOutwards(nanos, step));
}

function divideOutwards(amount: bigint, divisor: bigint): bigint {
  return (amount < 0n ? amount - divisor + 1n : amount + divisor - 1n) / divisor;
}
