import { afterAll, beforeAll } from "vitest";
import { namespaces } from "../../../src/api/resources.ts";
import { connect, type KubeClient } from "../../../src/kube/client.ts";
import { useControlPlane } from "../../support/cluster.ts";

/** A bare control plane for the calling file. `freshSpace` gives a test a namespace of its own. */
export function useCluster() {
  const plane = useControlPlane();
  let kube: KubeClient;
  beforeAll(async () => {
    kube = await connect({ kubeconfig: plane.kubeconfig });
  });
  afterAll(() => kube.close());
  const freshSpace = async () => {
    const { metadata } = await kube.create(namespaces, { metadata: { name: "", generateName: "test-" } });
    return { kube, namespace: metadata.name };
  };
  return { plane, freshSpace };
}
