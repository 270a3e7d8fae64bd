import { dayOf } from "../../../common/text.ts";
import type { PriceSource, Prices } from "./prices.ts";

/** By the number of decimals. Making one is slow, and every move that is tried gets a verdict. */
const formats: Partial<Record<number, Intl.NumberFormat>> = {};

/** As in `$0.096`, `$12.40` or `CNY 0.61`. Small sums keep three figures. An estimate is marked as one. */
export function describeMoney(
  { currency, isEstimate }: Pick<Prices, "currency" | "isEstimate">,
  amount: number,
): string {
  const size = Math.abs(amount);
  const digits = size >= 1 ? 2 : size >= 0.1 ? 3 : 4;
  formats[digits] ??= new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: digits });
  const figure = formats[digits].format(size);
  const sum = `${amount < 0 && /[1-9]/.test(figure) ? "-" : ""}${currency === "USD" ? "$" : `${currency} `}${figure}`;
  return isEstimate ? `an estimated ${sum}` : sum;
}

const sourceNames: Record<PriceSource["kind"], string> = {
  file: "the price file",
  aws: "AWS's prices",
  stored: "the last good reading of AWS's prices",
  estimate: "an estimate from vCPUs, memory and accelerators",
};

/** As in `the price file of 2030-01-01, then AWS's prices of 2030-01-05`. */
export function describeSources({ sources }: Pick<Prices, "sources">): string {
  const dated = ({ kind, at }: PriceSource): string =>
    at === undefined ? sourceNames[kind] : `${sourceNames[kind]} of ${dayOf(at)}`;
  return sources.map(dated).join(", then ");
}
