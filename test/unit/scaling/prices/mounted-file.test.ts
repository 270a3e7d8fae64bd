import { expect, test } from "vitest";
import { readMountedFile } from "../../../../src/diagnosis/session/mounted-file.ts";

const data = { "prices.yaml": "\ufeffspot:\r\n", other: "another" };
const metadata = { creationTimestamp: "2030-01-01T00:00:00Z", managedFields: [{ time: "2030-02-01T00:00:00Z" }] };
const kube = { get: async (_, { name }) => (name === "ours" ? { metadata, data } : undefined) };
const ours = { configMap: { name: "ours" } };

function read(path: string, volume: object, mount: object) {
  const volumeMounts = [
    { name: "outer", mountPath: "/etc" },
    { name: "v", ...mount },
  ];
  const deployment = {
    spec: {
      template: {
        spec: {
          volumes: [
            { name: "outer", emptyDir: {} },
            { name: "v", ...volume },
          ],
        },
      },
    },
  };
  const ref = { kind: "Deployment", namespace: "kube-system", name: "ballast" };
  return readMountedFile(kube, { ref, deployment, container: { volumeMounts } }, path);
}

test.each([
  ["/etc/p/prices.yaml", ours, { mountPath: "/etc/p/" }],
  ["/etc/p.yaml", ours, { mountPath: "/etc/p.yaml", subPath: "prices.yaml" }],
  ["/p/other", { configMap: { name: "ours", items: [{ key: "prices.yaml", path: "other" }] } }, { mountPath: "/p" }],
  ["/p/prices.yaml", { projected: { sources: [{ configMap: { name: "gone" } }, ours] } }, { mountPath: "/p" }],
])("%s is found in the ConfigMap that the Deployment mounts", async (path, volume, mount) => {
  const found = { name: "configmap/ours prices.yaml", text: "spot:\n", at: Date.UTC(2030, 1) };
  expect(await read(path, volume, mount)).toEqual(found);
});

test.each([
  ["/p/prices.yaml", { secret: { secretName: "ours" } }],
  ["/p2/prices.yaml", ours],
  ["/p/absent.yaml", ours],
])("%s is not found in %j", async (path, volume) => {
  await expect(read(path, volume, { mountPath: "/p" })).rejects.toThrow(`holds ${path}.`);
});
