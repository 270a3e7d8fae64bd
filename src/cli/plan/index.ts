import { type ReadOnlyCommand, runReadOnly } from "../read-only/index.ts";
import { planFlags } from "./flags.ts";

const command: ReadOnlyCommand = {
  usage: ["plan [-f FILE]... [FLAG]..."],
  about: `Shows what ballast run would change in load balancers and node groups, and why. It only reads.
With -f it shows what the manifests affect, as it would be once they are applied. Add -A to see the rest too.
It exits 0 when there is nothing to do, 2 for changes, holds or problems, and 1 when it could not tell.`,
  examples: [
    [
      "ballast plan",
      "What would change now. Under the controllers that Ballast replaces: what taking over would change",
    ],
    ["ballast plan -f ingress.yaml -n shop", "What an edit would do, before it is applied"],
    ["helm template shop ./chart -n shop | ballast plan -f - -n shop -o json", "In a pull request check"],
    ["ballast plan --default-target-type=ip", "What another flag would do"],
  ],
  flags: planFlags,
  shortNames: { f: "filename", R: "recursive" },
  load: async () => (await import("./run.ts")).runPlan,
};

export const plan = (args: string[]): Promise<number> => runReadOnly(command, args);
