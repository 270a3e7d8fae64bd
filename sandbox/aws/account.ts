import { Acm } from "./acm/acm.ts";
import { advanceCertificates } from "./acm/lifecycle.ts";
import { acmOperations, acmService } from "./acm/service.ts";
import { acmTouches } from "./acm/writes.ts";
import { Ec2 } from "./ec2/ec2.ts";
import { ec2Operations } from "./ec2/operations.ts";
import { ec2Service } from "./ec2/service.ts";
import { Elb } from "./elb/elb.ts";
import { elbOperations, elbService } from "./elb/service.ts";
import type { Iam } from "./iam/iam.ts";
import { ec2Touches, elbTouches, touchesIn, wafTouches } from "./iam/resources.ts";
import { iamOperations, iamService } from "./iam/simulator.ts";
import { stsOperations, stsService } from "./iam/sts.ts";
import { Shield, shieldOperations, shieldService } from "./protection/shield.ts";
import { Waf, wafClassicOperations, wafClassicService, wafOperations, wafService } from "./protection/waf.ts";
import { quotasOperations, quotasService, raisedVcpuQuotas } from "./quotas/service.ts";
import { Route53 } from "./route53/route53.ts";
import { route53Operations, route53Service, route53Touches } from "./route53/service.ts";
import { taggingOperations, taggingService } from "./tagging/service.ts";
import type { Api } from "./wire/api.ts";
import type { World } from "./world.ts";

/** What every account has. */
export interface Account {
  readonly accountId: string;
  readonly ec2: Ec2;
  readonly elb: Elb;
  readonly acm: Acm;
  readonly route53: Route53;
  readonly waf: Waf;
  readonly shield: Shield;
  /** By quota code. One that is deleted falls back to AWS's default. */
  readonly vcpuQuotas: Map<string, number>;
  /** Does what AWS does hours or days after a request for a higher quota. */
  grantQuotaRequests(): void;
}

export function openAccount(world: World, api: Api, iam: Iam, accountId: string): Account {
  const ec2 = new Ec2(world, accountId);
  const acm = new Acm(world, accountId);
  const elb = new Elb(ec2, acm);
  world.onTick(() => elb.checkHealth());
  const route53 = new Route53(world, accountId);
  world.onTick(() => advanceCertificates(elb, route53));
  const waf = new Waf(elb);
  const shield = new Shield(elb);
  const vcpuQuotas = raisedVcpuQuotas();
  const quotaRequests: (() => void)[] = [];
  const grantQuotaRequests = (): void => {
    for (const grant of quotaRequests.splice(0)) grant();
  };

  api.register(ec2Service, ec2Operations(ec2), accountId);
  api.register(elbService, elbOperations(elb), accountId);
  api.register(acmService, acmOperations(acm, elb), accountId);
  api.register(route53Service, route53Operations(world, route53), accountId);
  api.register(wafService, wafOperations(waf, elb), accountId);
  api.register(wafClassicService, wafClassicOperations, accountId);
  api.register(shieldService, shieldOperations(shield, elb), accountId);
  api.register(taggingService, taggingOperations(elb), accountId);
  api.register(quotasService, quotasOperations(world, vcpuQuotas, quotaRequests), accountId);
  api.register(stsService, stsOperations(iam), accountId);
  api.register(iamService, iamOperations(iam), accountId);

  iam.findTouchesWith(ec2Service.name, accountId, ec2Touches(elb));
  iam.findTouchesWith(elbService.name, accountId, elbTouches(elb));
  iam.findTouchesWith(acmService.name, accountId, acmTouches(elb));
  iam.findTouchesWith(route53Service.name, accountId, route53Touches(world));
  iam.findTouchesWith(wafService.name, accountId, wafTouches);
  iam.findTouchesWith(stsService.name, accountId, touchesIn("RoleArn"));
  return { accountId, ec2, elb, acm, route53, waf, shield, vcpuQuotas, grantQuotaRequests };
}
