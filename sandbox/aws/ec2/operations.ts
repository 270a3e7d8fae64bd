import type { EC2 } from "@aws-sdk/client-ec2";
import type { Handlers } from "../wire/service.ts";
import { instanceOperations } from "./describe-instances.ts";
import { layoutOperations, regionOperations } from "./describe-network.ts";
import { statusOperations } from "./describe-status.ts";
import type { Ec2 } from "./ec2.ts";
import { securityGroupOperations } from "./security-groups.ts";
import { tagOperations } from "./tagging.ts";

export function ec2Operations(ec2: Ec2): Handlers<EC2> {
  return {
    ...layoutOperations(ec2),
    ...regionOperations(ec2),
    ...instanceOperations(ec2),
    ...statusOperations(ec2),
    ...securityGroupOperations(ec2),
    ...tagOperations(ec2),
  };
}
