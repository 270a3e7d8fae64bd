// Helm creates a chart's Service, then its workload, and then its Ingress. The first pods would miss gate and sleep.
import { z } from "zod";
import type { AdmissionRequest } from "../../admission/review.ts";
import { keyOf } from "../../api/ref.ts";
import { seconds, sleep } from "../../common/clock.ts";
import type { ServiceObject } from "../model/objects.ts";
import type { ExpectedBinding } from "../sources/index.ts";
import { maySelect } from "./decide/pre-stop.ts";
import type { TargetsDeps } from "./deps.ts";
import { labelsSchema, ownersSchema } from "./pod-webhook.ts";

/** Well within the webhook's timeout. */
const newForMs = seconds(2);
const recheckMs = 50;

const podSchema = z.object({ metadata: z.object({ labels: labelsSchema, ownerReferences: ownersSchema }) });

export class NewServices {
  readonly #deps: Pick<TargetsDeps, "caches" | "clock">;
  readonly #declared: (namespace: string) => readonly ExpectedBinding[];
  readonly #keys = new Set<string>();

  constructor(
    deps: Pick<TargetsDeps, "caches" | "clock">,
    declared: (namespace: string) => readonly ExpectedBinding[],
  ) {
    this.#deps = deps;
    this.#declared = declared;
  }

  start(): void {
    const { caches, clock } = this.#deps;
    caches.services.onChange((_now, before, key) => {
      if (before) return;
      this.#keys.add(key);
      clock.after(newForMs, () => this.#keys.delete(key));
    });
  }

  /** Holds a workload's pod while only new Services without a route select it. A pod made by hand is not held. */
  async awaitRoute({ namespace = "", object }: AdmissionRequest): Promise<void> {
    const { caches, clock } = this.#deps;
    const pod = this.#keys.size > 0 ? podSchema.safeParse(object).data?.metadata : undefined;
    if (!pod?.ownerReferences?.length) return;
    const own = caches.servicesByNamespace
      .get(namespace)
      .filter(({ spec }) => maySelect(spec.selector, pod.labels ?? undefined));
    const hasRoute = (service: ServiceObject): boolean =>
      caches.bindingsByService.get(keyOf(service)).length > 0 ||
      this.#declared(namespace).some(({ serviceRef }) => serviceRef.name === service.name);
    while (own.some((service) => this.#keys.has(keyOf(service))) && !own.some(hasRoute)) await sleep(clock, recheckMs);
  }
}
