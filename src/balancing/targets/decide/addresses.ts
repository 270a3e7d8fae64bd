import { cidr, isWithin } from "../../sources/annotations/addresses.ts";
import { parsedOrNot } from "./objects.ts";

/** A range as EC2 stores it. Undefined when the text is none. */
export function canonicalCidr(text: string): string | undefined {
  return text.startsWith("sg-") ? undefined : parsedOrNot(cidr, text);
}

export function isWithinAny(address: string, ranges: readonly string[]): boolean {
  return ranges.some((range) => isWithin(address, range));
}
