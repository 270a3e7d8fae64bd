import { explainError } from "../../changes/failure.ts";
import type { ProblemDetails } from "../../changes/problem.ts";
import { dayOf, listInWords, nearestWord } from "../../common/text.ts";
import { isTransient } from "../groups/lookups.ts";
import { NoPriceList } from "./aws-prices.ts";
import type { BackgroundReading } from "./background-reading.ts";
import type { PriceTable } from "./decide/prices.ts";
import type { PriceText } from "./price-file.ts";

export function invalidFile(fault: Error, lastGood: PriceText | undefined): ProblemDetails {
  const date = lastGood?.at === undefined ? "" : `, of ${dayOf(lastGood.at)},`;
  const consequence = lastGood ? `The last good price file${date} stays in use.` : "The price file is not used.";
  return { code: "PriceFileInvalid", evidence: consequence, remedy: fault.message };
}

/** A passing failure is no problem while the last good reading is recent and complete. */
export function unreadFromAws(
  what: string,
  { error, reading, isOverdue }: Pick<BackgroundReading<unknown>, "error" | "reading" | "isOverdue">,
  names: readonly string[],
): ProblemDetails[] {
  const missing = names.filter((name) => reading?.values[name] === undefined);
  if (error === undefined || (isTransient(error) && !isOverdue && missing.length === 0)) return [];
  const { evidence, remedy } =
    error instanceof NoPriceList ? { evidence: error.message, remedy: error.remedy } : explainError(error);
  const consequence =
    reading && missing.length === 0
      ? `the reading of ${dayOf(reading.at)} stays in use`
      : `there is no price for ${listInWords(missing, "or", 3)}`;
  return [{ code: "PricesUnreadable", evidence: `${what} cannot be read, so ${consequence}: ${evidence}`, remedy }];
}

interface Unlisted {
  readonly market: string;
  readonly key: "onDemand" | "spot";
  readonly types: readonly string[];
  readonly file: PriceTable | undefined;
  readonly isAwsAsked: boolean;
}

export function unlisted({ market, key, types, file, isAwsAsked }: Unlisted): ProblemDetails[] {
  const [first] = types;
  if (first === undefined) return [];
  const cause = isAwsAsked ? "AWS lists none" : `the price file is in ${file?.currency}, and AWS's prices are not`;
  const near = nearestWord(first, Object.keys(file?.[key] ?? {}));
  const isPartial = near === first;
  const hint = near && (isPartial ? " It must have every zone of its groups." : ` The nearest name there is ${near}.`);
  return [
    {
      code: "PriceMissing",
      evidence: `There is no ${market} price for ${listInWords(types, "or", 5)}: ${cause}. Such nodes are never replaced to save money, and are left out of the bill.`,
      remedy: `Add ${first} under ${key} in the file of --prices.${hint ?? ""}`,
    },
  ];
}
