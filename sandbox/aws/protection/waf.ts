import * as sdk from "@aws-sdk/client-wafv2";
import type { Registry } from "../elb/registry.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers, Service } from "../wire/service.ts";

export const wafService: Service = {
  name: "wafv2",
  protocol: "json-1.1",
  version: "AWSWAF_20190729",
  sdk,
  invalidCode: "WAFInvalidParameterException",
};

/** Its one simulated read has the same request as WAFv2's, and an empty reply. */
export const wafClassicService: Service = {
  name: "waf-regional",
  protocol: "json-1.1",
  version: "AWSWAF_Regional_20161128",
  sdk,
};
export const wafClassicOperations: Handlers<sdk.WAFV2> = { GetWebACLForResource: () => ({}) };

interface WebAcl {
  arn: string;
  id: string;
  name: string;
}

/** One account's regional web ACLs. They have no rules. */
export class Waf {
  state = { webAcls: new Map<string, WebAcl>(), associations: new Map<string, string>() };
  readonly #elb: Registry;

  constructor(elb: Registry) {
    this.#elb = elb;
    elb.world.stores.set(`${elb.ec2.accountId}/waf`, this);
  }

  get webAcls(): Map<string, WebAcl> {
    return this.state.webAcls;
  }

  /** Each load balancer's web ACL, both by ARN. An association ends with its load balancer. */
  get associations(): Map<string, string> {
    const { associations } = this.state;
    for (const arn of associations.keys()) if (!this.#elb.loadBalancers.has(arn)) associations.delete(arn);
    return associations;
  }

  addWebAcl(name: string): WebAcl {
    const { world, ec2 } = this.#elb;
    const id = world.uuid("webacl");
    const acl = {
      arn: `arn:${world.partition}:wafv2:${world.region}:${ec2.accountId}:regional/webacl/${name}/${id}`,
      id,
      name,
    };
    this.webAcls.set(acl.arn, acl);
    return acl;
  }
}

function nonexistent(): never {
  return refuse(
    "WAFNonexistentItemException",
    "AWS WAF couldn't perform the operation because your resource doesn't exist.",
  );
}

function view({ arn, id, name }: WebAcl): sdk.WebACL {
  const VisibilityConfig = { SampledRequestsEnabled: false, CloudWatchMetricsEnabled: false, MetricName: name };
  return { ARN: arn, Id: id, Name: name, DefaultAction: { Allow: {} }, VisibilityConfig };
}

export function wafOperations(waf: Waf, elb: Registry): Handlers<sdk.WAFV2> {
  const protectable = (arn = ""): { arn: string; activeAt: number } => {
    if (!arn.includes(":loadbalancer/app/")) refuse("WAFInvalidParameterException", `The ARN isn't valid: ${arn}`);
    return elb.loadBalancers.get(arn) ?? nonexistent();
  };
  return {
    ListWebACLs({ Scope, Limit = 100, NextMarker }, request) {
      const all = Scope === "REGIONAL" ? [...waf.webAcls.values()] : [];
      const { items, next } = request.page(all, { token: NextMarker, size: Limit, key: ({ arn }) => arn });
      return { WebACLs: items.map(view), NextMarker: next };
    },

    GetWebACL({ ARN, Id, Name }) {
      const found = [...waf.webAcls.values()].find(({ arn, id, name }) => arn === ARN || (id === Id && name === Name));
      return { WebACL: view(found ?? nonexistent()) };
    },

    GetWebACLForResource({ ResourceArn }) {
      const acl = waf.webAcls.get(waf.associations.get(protectable(ResourceArn).arn) ?? "");
      return { WebACL: acl && view(acl) };
    },

    AssociateWebACL({ ResourceArn, WebACLArn = "" }) {
      const balancer = protectable(ResourceArn);
      const acl = waf.webAcls.get(WebACLArn) ?? nonexistent();
      if (elb.world.now() < balancer.activeAt) {
        refuse("WAFUnavailableEntityException", "AWS WAF couldn't retrieve the resource that you requested. Retry.");
      }
      waf.associations.set(balancer.arn, acl.arn);
      return {};
    },

    DisassociateWebACL({ ResourceArn }) {
      waf.associations.delete(protectable(ResourceArn).arn);
      return {};
    },
  };
}
