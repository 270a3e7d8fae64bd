import * as sdk from "@aws-sdk/client-shield";
import type { Registry } from "../elb/registry.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers, Service } from "../wire/service.ts";

export const shieldService: Service = {
  name: "shield",
  protocol: "json-1.1",
  version: "AWSShield_20160616",
  sdk,
  invalidCode: "InvalidParameterException",
};

interface Protection {
  id: string;
  name: string;
  resourceArn: string;
}

/** One account's Shield Advanced. A new account has no subscription. */
export class Shield {
  state = { subscribed: false, protections: new Map<string, Protection>() };
  readonly #elb: Registry;

  constructor(elb: Registry) {
    this.#elb = elb;
    elb.world.stores.set(`${elb.ec2.accountId}/shield`, this);
  }

  get subscribed(): boolean {
    return this.state.subscribed;
  }

  set subscribed(value: boolean) {
    this.state.subscribed = value;
  }

  /** By ID. A protection ends with its load balancer. */
  get protections(): Map<string, Protection> {
    const { protections } = this.state;
    for (const [id, { resourceArn }] of protections)
      if (!this.#elb.loadBalancers.has(resourceArn)) protections.delete(id);
    return protections;
  }
}

function missing(what: string): never {
  return refuse("ResourceNotFoundException", `The referenced ${what} does not exist.`);
}

export function shieldOperations(shield: Shield, elb: Registry): Handlers<sdk.Shield> {
  const protectionOf = (arn: string | undefined): Protection | undefined =>
    [...shield.protections.values()].find(({ resourceArn }) => resourceArn === arn);
  return {
    GetSubscriptionState: () => ({ SubscriptionState: shield.subscribed ? "ACTIVE" : "INACTIVE" }),

    CreateProtection({ Name: name = "", ResourceArn: resourceArn = "" }) {
      if (!shield.subscribed) missing("subscription");
      if (!/^[\w .-]{1,128}$/.test(name)) refuse("InvalidParameterException", `The name '${name}' is not valid.`);
      if (elb.loadBalancers.get(resourceArn)?.type !== "application") {
        refuse("InvalidResourceException", `Unrecognized resource '${resourceArn}'.`);
      }
      if (protectionOf(resourceArn))
        refuse("ResourceAlreadyExistsException", "The referenced protection already exists.");
      const id = elb.world.uuid("protection");
      shield.protections.set(id, { id, name, resourceArn });
      return { ProtectionId: id };
    },

    DescribeProtection({ ProtectionId = "", ResourceArn }) {
      const found = shield.protections.get(ProtectionId) ?? protectionOf(ResourceArn) ?? missing("protection");
      return { Protection: { Id: found.id, Name: found.name, ResourceArn: found.resourceArn } };
    },

    DeleteProtection: ({ ProtectionId = "" }) => (shield.protections.delete(ProtectionId) ? {} : missing("protection")),
  };
}
