import { type FlagTable, flag } from "../../settings/flags.ts";
import { duration } from "../../settings/parsers.ts";

export const savingsFlags = {
  timeout: flag(duration, "1m", "How long to plan, once the cluster and the prices have been read."),
} satisfies FlagTable;
