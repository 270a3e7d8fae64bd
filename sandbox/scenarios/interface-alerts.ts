import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { formatTime } from "../../src/api/time.ts";
import { addStandIn } from "../stand-in.ts";
import { applyExample } from "../tour/guide.ts";
import type { Scenario } from "./scenario.ts";

const service = "elasticloadbalancing.amazonaws.com";

/** The simulated AWS has no CloudTrail, so the record is composed here, for an interface that exists in it. */
export const interfaceAlerts: Scenario = {
  title: "Alerts keep firing on DetachNetworkInterface",
  needsController: true,
  async stage(guide, flags) {
    const { sandbox, screen } = guide;
    const { aws, cluster } = sandbox;
    await addStandIn(sandbox, "ballast", flags);
    await applyExample(sandbox, "storefront.yaml");
    await guide.until("the load balancer", () => aws.elb.rules.size > 0);
    const [balancer] = aws.elb.loadBalancers.values();
    const record = {
      eventVersion: "1.08",
      userIdentity: { type: "AWSService", accountId: "REDACTED", invokedBy: service },
      eventTime: formatTime(Date.now()),
      eventSource: "ec2.amazonaws.com",
      eventName: "DetachNetworkInterface",
      awsRegion: aws.region,
      sourceIPAddress: service,
      userAgent: service,
      requestParameters: { attachmentId: balancer?.zones[0]?.interfaceId.replace("eni-", "eni-attach-"), force: true },
      responseElements: { _return: true },
      readOnly: false,
    };
    const file = join(cluster.dir, "alert.json");
    await writeFile(file, `${JSON.stringify(record, undefined, 2)}\n`);
    screen.done("An alert has come with a CloudTrail record. Was it the controller?");
    return ["explain", "--cloudtrail-event", file];
  },
};
