import { type FlagTable, flag, optionalFlag } from "../../settings/flags.ts";
import { boolean, text } from "../../settings/parsers.ts";

export const priceFlags = {
  prices: optionalFlag(
    { ...text, type: "file" },
    "Your own prices, discounts and commitments, in YAML or JSON. They win over AWS's.",
  ),
  "cost-metrics": flag(boolean, "false", "Read prices for the metrics of cost, even if no decision uses them."),
} satisfies FlagTable;
