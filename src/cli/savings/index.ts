import { type ReadOnlyCommand, runReadOnly } from "../read-only/index.ts";
import { savingsFlags } from "./flags.ts";

const command: ReadOnlyCommand = {
  usage: ["savings [--prices=FILE] [FLAG]..."],
  about: `Shows what the cluster's nodes cost, what would lower that, and what is in the way. It only reads.
It needs no installation, and runs beside the Cluster Autoscaler or Karpenter.
It exits 0 with a whole report, and 1 when it has no prices or ran out of time.`,
  examples: [
    ["ballast savings", "With AWS's prices"],
    ["ballast savings --prices=prices.yaml", "With your own prices and commitments, or with no access to AWS"],
    ["ballast savings --consolidate=gentle", "What fewer evictions would save"],
  ],
  flags: savingsFlags,
  load: async () => (await import("./run.ts")).runSavings,
};

export const savings = (args: string[]): Promise<number> => runReadOnly(command, args);
