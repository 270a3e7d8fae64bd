// Turns each version of a Gateway API object into the declarations that hold from then on.
import { isDeepStrictEqual } from "node:util";
import type { Gateway, ReferenceGrant, Route } from "../../../src/api/gateway.ts";
import type {
  Configuration,
  ListenerRuleConfigurationSpec,
  LoadBalancerConfigurationSpec,
} from "../../../src/api/gateway-configuration.ts";
import type { Declaration, RangesOfGroup } from "../declared.ts";
import { declaredByRoute } from "./declared.ts";

type Published = readonly [declaration: Declaration | undefined, address: string | undefined];

/** Its maps are by `namespace/name`, and those of routes by `Kind namespace/name`. Call `update` after a change. */
export class GatewayObjects {
  readonly gateways = new Map<string, Gateway>();
  readonly routes = new Map<string, Route>();
  readonly grants = new Map<string, ReferenceGrant>();
  readonly balancerConfigurations = new Map<string, Configuration<LoadBalancerConfigurationSpec>>();
  readonly ruleConfigurations = new Map<string, Configuration<ListenerRuleConfigurationSpec>>();
  /** By Gateway. */
  readonly #inForce = new Map<string, LoadBalancerConfigurationSpec>();
  readonly #rangesOfGroup: RangesOfGroup;
  readonly #hasService: (key: string) => boolean;
  readonly #emit: (owner: string, ...published: Published) => void;
  #published = new Map<string, Published>();

  constructor(
    rangesOfGroup: RangesOfGroup,
    hasService: (key: string) => boolean,
    emit: (owner: string, ...published: Published) => void,
  ) {
    this.#rangesOfGroup = rangesOfGroup;
    this.#hasService = hasService;
    this.#emit = emit;
  }

  /** A route is one owner for each of its Gateways, as in `HTTPRoute shop/web on edge/public`. */
  update(): void {
    const around = {
      rangesOfGroup: this.#rangesOfGroup,
      hasService: this.#hasService,
      grants: [...this.grants.values()],
      ruleConfiguration: (key: string): ListenerRuleConfigurationSpec | undefined =>
        this.ruleConfigurations.has(key) ? (this.ruleConfigurations.get(key)?.spec ?? {}) : undefined,
    };
    const before = this.#published;
    this.#published = new Map();
    for (const [key, gateway] of this.gateways) {
      const configuration = this.#configurationOf(key, gateway);
      for (const [name, route] of this.routes) {
        const declaration = configuration && declaredByRoute(route, gateway, configuration, around);
        if (declaration) this.#published.set(`${name} on ${key}`, [declaration, gateway.status?.addresses?.[0]?.value]);
      }
    }
    for (const owner of new Set([...before.keys(), ...this.#published.keys()])) {
      const now = this.#published.get(owner);
      if (!isDeepStrictEqual(now, before.get(owner))) this.#emit(owner, now?.[0], now?.[1]);
    }
  }

  /** A name that matches nothing asks for nothing, and neither does an empty list. The former values stand. */
  #configurationOf(key: string, { metadata, spec }: Gateway): LoadBalancerConfigurationSpec | undefined {
    const name = spec.infrastructure?.parametersRef?.name;
    const written = name === undefined ? {} : this.balancerConfigurations.get(`${metadata.namespace}/${name}`)?.spec;
    const before = this.#inForce.get(key);
    if (!written) return before;
    const held = (list: "sourceRanges" | "securityGroups"): string[] | undefined =>
      (written[list]?.length === 0 ? before : written)?.[list];
    const inForce = { ...written, sourceRanges: held("sourceRanges"), securityGroups: held("securityGroups") };
    this.#inForce.set(key, inForce);
    return inForce;
  }
}
