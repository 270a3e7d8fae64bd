import type { Sandbox } from "../../sandbox/index.ts";
import { findNetwork } from "../../sandbox/network.ts";
import { mutatingWebhookConfigurations } from "../../src/api/resources.ts";
import { fromScratch } from "./checks.ts";
import type { ControllerStarter } from "./controllers.ts";
import type { Recording } from "./fixtures.ts";
import type { Finding } from "./outcome.ts";
import { type Batch, stageBatch } from "./scenarios/index.ts";
import { applyObjects, capture, restore, type State } from "./state.ts";

/** Upstream fills in a binding's defaults only at admission. Its webhook goes behind the sandbox's Service for that. */
async function withBindingWebhook<T>({ kube }: Sandbox, work: () => Promise<T>): Promise<T> {
  const [{ webhooks }] = await kube.list(mutatingWebhookConfigurations);
  const { service, caBundle } = webhooks[0].clientConfig;
  const metadata = { name: "binding-defaults" };
  await kube.create(mutatingWebhookConfigurations, {
    metadata,
    webhooks: [
      {
        name: "mtargetgroupbinding.elbv2.k8s.aws",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        failurePolicy: "Fail",
        timeoutSeconds: 30,
        rules: [
          {
            apiGroups: ["elbv2.k8s.aws"],
            apiVersions: ["v1beta1"],
            resources: ["targetgroupbindings"],
            operations: ["CREATE"],
          },
        ],
        clientConfig: { caBundle, service: { ...service, path: "/mutate-elbv2-k8s-aws-v1beta1-targetgroupbinding" } },
      },
    ],
  });
  try {
    return await work();
  } finally {
    await kube.delete(mutatingWebhookConfigurations, metadata);
  }
}

/** Sets a batch up on a blank sandbox. */
export async function setUpBatch(sandbox: Sandbox, blank: State, batch: Batch): Promise<Omit<Recording, "upstream">> {
  const { aws, kube, clusterName } = sandbox;
  await restore(sandbox, blank);
  const { flags, objects, edits } = stageBatch(batch, { aws, clusterName, network: findNetwork(aws.ec2, clusterName) });
  await applyObjects(kube, objects);
  return { scenarios: Object.keys(batch.scenarios), flags, edits, start: await capture(sandbox, edits) };
}

/** Lets upstream converge on a batch. */
export async function record(
  sandbox: Sandbox,
  blank: State,
  batch: Batch,
  upstream: ControllerStarter,
): Promise<{ recording: Recording; findings: Finding[] }> {
  const scene = await setUpBatch(sandbox, blank, batch);
  const { unfinished, warnings } = await withBindingWebhook(sandbox, () => fromScratch(sandbox, upstream, scene));
  const isUnfinished = ({ scenario }: Finding) => unfinished.some((one) => one.scenario === scenario);
  return {
    recording: { ...scene, upstream: await capture(sandbox) },
    findings: [...unfinished, ...warnings.filter(isUnfinished)],
  };
}
