import { targetGroupBindings } from "../../src/api/binding.ts";
import { services, validatingWebhookConfigurations } from "../../src/api/resources.ts";
import { messageOf } from "../../src/common/errors.ts";
import { addStandIn } from "../stand-in.ts";
import type { Scenario } from "./scenario.ts";

const program = "aws-load-balancer-controller";
const service = { namespace: "kube-system", name: "aws-load-balancer-webhook-service" };

export const firstInstall: Scenario = {
  title: "The first helm install fails, and the second works",
  needsController: false,
  async stage(guide) {
    const { sandbox, screen } = guide;
    const { kube } = sandbox;
    await addStandIn(sandbox, program, []);
    const selector = { "app.kubernetes.io/name": program };
    await kube.create(services, { metadata: service, spec: { selector, ports: [{ port: 443, targetPort: 9443 }] } });
    await kube.create(validatingWebhookConfigurations, {
      metadata: { name: "aws-load-balancer-webhook" },
      webhooks: [
        {
          name: "vtargetgroupbinding.elbv2.k8s.aws",
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
          failurePolicy: "Fail",
          rules: [
            {
              apiGroups: ["elbv2.k8s.aws"],
              apiVersions: ["v1beta1"],
              resources: ["targetgroupbindings"],
              operations: ["CREATE", "UPDATE"],
            },
          ],
          clientConfig: { service },
        },
      ],
    });
    screen.done("A chart has installed the AWS Load Balancer Controller, whose pods have yet to start");
    const binding = {
      metadata: { namespace: "default", name: "web" },
      spec: { serviceRef: { name: "web", port: 80 }, targetGroupName: "web" },
    };
    // The API server takes a moment to notice a webhook, and a dry run leaves nothing behind meanwhile.
    const refusal = await guide.until("the binding to be refused", () =>
      kube.create(targetGroupBindings, binding, { dryRun: true }).then(() => undefined, messageOf),
    );
    screen.done(
      `The same chart's TargetGroupBinding is refused: ${/failed calling webhook "[^"]+"/.exec(refusal)?.[0] ?? refusal}`,
    );
    return ["doctor"];
  },
};
