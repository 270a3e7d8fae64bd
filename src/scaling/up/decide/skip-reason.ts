import type { Misfit } from "../../fit/index.ts";
import type { Backoff, Strike } from "../../launches/decide/record.ts";

/** Why a zone takes more launches than the nodes wanted in it. */
export type Detour = "unnamed" | "rebalancing";

/** Why a group does not buy a node for a pod in some zone. */
export type Refusal =
  | { readonly kind: "misfit"; readonly misfit: Misfit }
  /** `why` is a clause. */
  | { readonly kind: "unavailable"; readonly why: string }
  | { readonly kind: "backoff"; readonly backoff: Backoff }
  | { readonly kind: "paddedBefore"; readonly backoff: Backoff }
  | { readonly kind: "fruitless"; readonly strike: Strike }
  | { readonly kind: "maximum"; readonly needed: number; readonly launches: number; readonly detour?: Detour }
  | { readonly kind: "surplus"; readonly surplus: number; readonly detour: Detour }
  | { readonly kind: "rolling" }
  /** Only while zones that the pod's load balancer serves are still being tried. */
  | { readonly kind: "unserved" }
  | { readonly kind: "clusterLimit"; readonly flag: "max-nodes-total" | "cores-total" | "memory-total" }
  /** The next plan will get to it. */
  | { readonly kind: "later" };
