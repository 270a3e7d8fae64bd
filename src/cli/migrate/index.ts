import { runReadOnly } from "../read-only/index.ts";
import { migrateFlags } from "./flags.ts";

export function migrate(args: string[]): Promise<number> {
  return runReadOnly(
    {
      usage: ["migrate [FLAG]...", "migrate --apply --image IMAGE [FLAG]...", "migrate --rollback [FLAG]..."],
      about: [
        "Replaces the AWS Load Balancer Controller and the Cluster Autoscaler with Ballast, or goes back. Without --apply",
        "or --rollback it only reads: it shows what would block the switch, the steps, and the values for Ballast's chart.",
        "After an interruption, run the same command again. Under Argo CD or Flux it prints what to commit.",
        "It exits 2 when it is blocked or waits for a commit, 1 when a step fails, and otherwise 0.",
      ].join("\n"),
      examples: [
        ["ballast migrate", "See the checks, the steps and the values"],
        ["ballast migrate --apply --image registry.example/ballast", "Move both controllers"],
        ["ballast migrate --apply --image registry.example/ballast --controllers=autoscaler", "Move one"],
        ["ballast migrate --rollback", "Go back"],
      ],
      flags: migrateFlags,
      shortNames: { f: "values" },
      load: async () => (await import("./run.ts")).runMigrate,
    },
    args,
  );
}
