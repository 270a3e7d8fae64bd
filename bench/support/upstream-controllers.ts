import type { Precautions } from "../../sandbox/checker/sequence/app.ts";
import { type ControllerSetup, discoveryFlag } from "../../sandbox/checker/sequence/controllers.ts";
import { Teardown } from "../../sandbox/host/teardown.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { gateInjectionLabel } from "../../sandbox/webhook.ts";
import { mutatingWebhookConfigurations } from "../../src/api/resources.ts";
import { startUpstreamCa } from "./upstream-ca.ts";
import { startUpstreamLbc } from "./upstream-lbc.ts";

/** What upstream's manual advises: readiness gates, and preStop sleeps. These are as long as Ballast's. */
export const documentedPrecautions: Precautions = {
  namespaceLabels: { [gateInjectionLabel]: "enabled" },
  sleepSeconds: { ingress: 70, service: 180 },
};

/** Upstream's chart sends it only labelled namespaces. One replica stands for two, so it fails closed. */
async function keepLabelledWebhook({ kube }: Sandbox): Promise<void> {
  for (const { metadata, webhooks = [] } of await kube.list(mutatingWebhookConfigurations)) {
    const labelled = webhooks.filter(({ name }) => !name.includes(".default."));
    const strict = labelled.map((one) => ({ ...one, failurePolicy: "Fail" }));
    await kube.patch(mutatingWebhookConfigurations, metadata, { webhooks: strict });
  }
}

export function upstream(lbc: string, ca: string, signal: AbortSignal, precautions?: Precautions): ControllerSetup {
  return {
    precautions: { ...precautions, closesHttpForAuthentication: true },
    async start(sandbox) {
      let teardown = new Teardown();
      const stop = (): Promise<void> => teardown.run();
      const start = async (): Promise<void> => {
        teardown = new Teardown();
        const running = await startUpstreamLbc(sandbox, lbc, { signal });
        teardown.add(running.stop);
        teardown.add(() => running.process.kill());
        teardown.add((await startUpstreamCa(sandbox, ca, [discoveryFlag], signal)).stop);
      };
      await keepLabelledWebhook(sandbox);
      await start().catch((error: unknown) => stop().then(() => Promise.reject(error)));
      return { stop, crash: () => stop().then(() => start) };
    },
  };
}
