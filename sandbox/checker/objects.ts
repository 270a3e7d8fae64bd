// Turns each version of an Ingress or Service into the declarations that hold from then on.
import type { Ingress, Service } from "../../src/api/wire.ts";
import type { Account } from "../aws/index.ts";
import { type Declaration, declaredByIngress, declaredByService, type RangesOfGroup } from "./declared.ts";
import { GatewayObjects } from "./gateways/objects.ts";
import { Groups } from "./groups.ts";
import { holdBackends, holdEmptyValues } from "./held.ts";

export type OnDeclaration = (owner: string, declaration: Declaration | undefined, address: string | undefined) => void;

const addressOf = (object: Ingress | Service | undefined): string | undefined =>
  object?.status?.loadBalancer?.ingress?.[0]?.hostname;

export class UserObjects {
  readonly gateways: GatewayObjects;
  readonly #groups: Groups;
  readonly #ingresses = new Map<string, { readonly written: Ingress; readonly held: Ingress }>();
  readonly #services = new Map<string, Service>();
  readonly #rangesOfGroup: RangesOfGroup;
  readonly #emit: OnDeclaration;

  constructor({ ec2 }: Account, emit: OnDeclaration) {
    this.#groups = new Groups(() => ec2.world.now());
    this.#rangesOfGroup = (name) =>
      [...ec2.securityGroups.values()]
        .filter(({ id, tags }) => id === name || tags.Name === name)
        .flatMap(({ ingress }) => ingress.map(({ peer }) => peer));
    this.#emit = emit;
    this.gateways = new GatewayObjects(this.#rangesOfGroup, (key) => this.#services.has(key), emit);
  }

  setIngress(key: string, written: Ingress | undefined): void {
    const before = this.#ingresses.get(key)?.held;
    const held = written && holdBackends(holdEmptyValues(written, before), before, (name) => this.#services.has(name));
    if (written && held) this.#ingresses.set(key, { written, held });
    else this.#ingresses.delete(key);
    const owner = `Ingress ${key}`;
    for (const [one, declaration] of this.#groups.update(owner, held && declaredByIngress(held, this.#rangesOfGroup))) {
      this.#emit(one, declaration, one === owner ? addressOf(written) : undefined);
    }
  }

  setService(key: string, written: Service | undefined): void {
    const before = this.#services.get(key);
    const held = written && holdEmptyValues(written, before);
    if (held) this.#services.set(key, held);
    else this.#services.delete(key);
    const [was, now] = [before, held].map((service) => service && declaredByService(service, this.#rangesOfGroup));
    for (const port of new Set([...(was?.keys() ?? []), ...(now?.keys() ?? [])])) {
      this.#emit(`Service ${key}:${port}`, now?.get(port), addressOf(written));
    }
    if (!before || !written) this.gateways.update();
    if (before || !written) return;
    // A path may have been waiting for this Service.
    for (const [name, { written: ingress }] of this.#ingresses) {
      if (ingress.metadata.namespace === written.metadata.namespace) this.setIngress(name, ingress);
    }
  }
}
