import * as autoScalingSdk from "@aws-sdk/client-auto-scaling";
import * as eksSdk from "@aws-sdk/client-eks";
import type { Ec2 } from "../ec2/ec2.ts";
import { instanceTypeOperations } from "../ec2/instance-types.ts";
import { LaunchCatalog, launchTemplateOperations } from "../ec2/launch-templates.ts";
import { ec2Service } from "../ec2/service.ts";
import { Eks, eksOperations } from "../eks/eks.ts";
import { PriceCatalog } from "../prices/catalog.ts";
import { pricingOperations, pricingService } from "../prices/price-list.ts";
import { spotHistoryOperations } from "../prices/spot-history.ts";
import type { Api, Authorizer } from "../wire/api.ts";
import { AwsError, refuse } from "../wire/errors.ts";
import type { Caller, Service } from "../wire/service.ts";
import { AutoScaling } from "./autoscaling.ts";
import { describeOperations } from "./describe.ts";
import { launchInstances } from "./launch-instances.ts";
import { capacityOperations, settingOperations } from "./operations.ts";

export interface NodeGroupServices {
  readonly autoScaling: AutoScaling;
  readonly eks: Eks;
  readonly prices: PriceCatalog;
}

const autoScalingService: Service = {
  name: "autoscaling",
  protocol: "query",
  version: "2011-01-01",
  sdk: autoScalingSdk,
};
const eksService: Service = { name: "eks", protocol: "rest-json", sdk: eksSdk };

/** Adds Auto Scaling, EKS, prices, and the parts of EC2 that groups launch from. */
export function serveNodeGroups(api: Api, ec2: Ec2, authorizer: Authorizer): NodeGroupServices {
  const launchCatalog = new LaunchCatalog(ec2.world);
  const autoScaling = new AutoScaling(ec2, launchCatalog);
  const eks = new Eks(autoScaling);
  const prices = new PriceCatalog(ec2, () => launchCatalog.state.types);

  /** `LaunchInstances` reaches EC2 with the caller's own rights. */
  function authorizeFleet(caller: Caller): void {
    const further = autoScaling.assumptions.launchNeedsTemplateRights ? ["RunInstances", "CreateTags"] : [];
    for (const operation of ["CreateFleet", "DescribeLaunchTemplateVersions", ...further]) {
      try {
        authorizer.authorize(caller, ec2Service, operation, {});
      } catch (error) {
        if (error instanceof AwsError) refuse("AccessDenied", error.message, 403);
        throw error;
      }
    }
  }

  api.register(ec2Service, {
    ...instanceTypeOperations(() => launchCatalog.state.types),
    ...launchTemplateOperations(launchCatalog),
    ...spotHistoryOperations(prices),
  });
  api.register(pricingService, pricingOperations(prices, ec2.world.region));
  api.register<autoScalingSdk.AutoScaling>(autoScalingService, {
    ...describeOperations(autoScaling),
    ...settingOperations(autoScaling),
    ...capacityOperations(autoScaling),
    LaunchInstances(input, { caller }) {
      authorizeFleet(caller);
      return launchInstances(autoScaling, input);
    },
  });
  api.register(eksService, eksOperations(eks));
  return { autoScaling, eks, prices };
}
