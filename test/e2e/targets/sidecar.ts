import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { createServingCertificate } from "../../../src/admission/issue.ts";
import { admissionResponse } from "../../../src/admission/review.ts";
import { mutatingWebhookConfigurations, services } from "../../../src/api/resources.ts";

const addProxy = { op: "add", path: "/spec/containers/-", value: { name: "proxy", image: "proxy" } };

/** A webhook that adds a container to one namespace's pods, as a service mesh does. Webhooks run in the order of their names. */
export async function injectSidecars({ kube, cluster }, namespace: string, { name = "mesh", patch = [addProxy] } = {}) {
  const service = { namespace, name: "injector" };
  const { certificate, key } = await createServingCertificate([`injector.${namespace}.svc`]);
  const server = createServer({ cert: certificate, key }, async (request, response) => {
    response.setHeader("content-type", "application/json").end(admissionResponse(await json(request), { patch }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  await kube.create(services, { metadata: service, spec: { ports: [{ name: "webhook", port: 443 }] } });
  await cluster.routeWebhook(service, () => [server.address().port]);
  await kube.create(mutatingWebhookConfigurations, {
    metadata: { name },
    webhooks: [
      {
        name: "mesh.example.com",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
        rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["pods"], operations: ["CREATE"] }],
        clientConfig: { service, caBundle: btoa(certificate) },
      },
    ],
  });
  return () => server.close().closeAllConnections();
}
