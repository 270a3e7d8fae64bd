import type { FilterFailure } from "../../fit/index.ts";
import type { GroupBackoff, WorkloadBackoff } from "../../launches/decide/record.ts";
import type { QuotaExcess } from "./quotas.ts";

/** Why a zone takes more launches than the nodes wanted in it. */
export type SurplusCause = "unnamed" | "rebalancing";

/** Why a group does not add a node for a pod in some zone. */
export type SkipReason =
  | { readonly kind: "filter"; readonly failure: FilterFailure }
  /** `why` is a clause. */
  | { readonly kind: "unavailable"; readonly why: string }
  | { readonly kind: "backoff"; readonly backoff: GroupBackoff }
  | { readonly kind: "paddedBefore"; readonly backoff: GroupBackoff }
  | { readonly kind: "fruitless"; readonly backoff: WorkloadBackoff }
  | {
      readonly kind: "maximum";
      readonly needed: number;
      readonly launches: number;
      readonly surplusCause?: SurplusCause;
    }
  | { readonly kind: "surplus"; readonly surplus: number; readonly surplusCause: SurplusCause }
  | { readonly kind: "rolling" }
  /** Only while zones that the pod's load balancer serves are still being tried. */
  | { readonly kind: "unserved" }
  | { readonly kind: "clusterLimit"; readonly flag: "max-nodes-total" | "cores-total" | "memory-total" }
  | ({ readonly kind: "quota" } & QuotaExcess)
  /** The next plan will get to it. */
  | { readonly kind: "later" };
