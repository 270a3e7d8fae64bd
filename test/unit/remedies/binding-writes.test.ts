// What keeps a stack from its generated bindings.
import { expect, vi } from "vitest";
import { KubeError } from "../../../src/kube/errors.ts";
import { stackRemedy } from "./stacks.ts";

for (const [title, status, says] of [
  ["allow the write that Kubernetes refuses", 403, /Allow this in Ballast's RBAC rules/],
  ["wait for the API server", 500, /Ballast keeps trying\. If it lasts, check the API server/],
] as const) {
  stackRemedy("FailedDeployModel", title, (s) => {
    const put = s.cluster.put.bind(s.cluster);
    const fault = vi.spyOn(s.cluster, "put").mockImplementation((object) => {
      if (object.kind === "TargetGroupBinding") throw new KubeError(status, "", "The write failed.");
      return put(object);
    });
    s.site();
    return {
      says,
      follow: () => fault.mockRestore(),
      works: () => expect(s.cluster.all("TargetGroupBinding")).toHaveLength(1),
    };
  });
}

stackRemedy("OwnedElsewhere", "delete a binding that comes from another VPC", async (s) => {
  s.site();
  await s.settle();
  const [{ kind, metadata, spec }] = s.cluster.all("TargetGroupBinding");
  const abroad = { ...spec, vpcID: "vpc-other", targetGroupARN: `${spec.targetGroupARN}0` };
  s.cluster.put({ kind, metadata: { ...metadata, name: "restored" }, spec: abroad });
  return {
    says: /Correct --aws-vpc-id\. .* kubectl delete targetgroupbinding -n (\S+) (\S+)$/,
    follow: ({ named: [namespace, name] }) => s.cluster.remove(kind, { namespace, name }),
  };
});
