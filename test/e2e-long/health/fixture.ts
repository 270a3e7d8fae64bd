import { expect } from "vitest";
import { ingresses, services } from "../../../src/api/resources.ts";
import { ballast } from "../../support/command.ts";
import { type RemedyCase, warningOn } from "../../support/remedies/index.ts";
import { eventually, type Space, type World } from "../../support/world.ts";

export const nlb = (annotations = {}) => ({
  serviceType: "LoadBalancer" as const,
  serviceAnnotations: Object.fromEntries(
    Object.entries({ type: "external", "nlb-target-type": "ip", scheme: "internal", ...annotations }).map(
      ([key, value]) => [`service.beta.kubernetes.io/aws-load-balancer-${key}`, value],
    ),
  ),
});

export async function healthOf(ns: Space, kind = "Ingress") {
  const { annotations = {} } = (await ns.get(kind === "Ingress" ? ingresses : services, "web")).metadata;
  return [annotations["ballast/health"], annotations["ballast/reason"]?.split(":")[0]].join(" ").trim();
}

/** Of the target groups that the namespace's bindings fill. */
export async function targetsIn(world: World, ns: Space) {
  const resource = await world.kube.resourceOf({ apiVersion: "elbv2.k8s.aws/v1beta1", kind: "TargetGroupBinding" });
  return (await ns.list(resource)).flatMap(({ spec }) => world.aws.elb.targetsOf(spec.targetGroupARN));
}

export const serves = (world: World, ns: Space) =>
  eventually(async () => expect((await targetsIn(world, ns)).map(({ state }) => state)).toContain("healthy"));

/** The object `web` has the Warning, the annotation and the metric, and doctor and explain say the same. */
export function outageOn(world: World, ns: Space, kind = "Ingress"): Pick<RemedyCase, "printed" | "works"> {
  const warning = warningOn(world, { kind, namespace: ns.name, name: "web" });
  const doctor = async () => {
    const { stdout } = await ballast(world, ["doctor", "--check=bindings", "-n", ns.name]);
    return stdout.replace(/\s+/g, " ");
  };
  let isConfirmed = false;
  return {
    async printed(code) {
      const text = await warning(code);
      if (!text || isConfirmed) return text;
      expect(await healthOf(ns, kind)).toBe(`Failed ${code}`);
      const evidence = text.split("\n").at(-1)?.split(". ").slice(0, 2).join(". ");
      expect(await doctor()).toContain(`${code}: ${evidence}`);
      const { stdout } = await ballast(world, ["explain", `${kind.toLowerCase()}/${ns.name}/web`]);
      expect(stdout.split("Warning Events")[0]?.replace(/\s+/g, " ")).toContain(evidence);
      isConfirmed = true;
      return text;
    },
    async works() {
      await serves(world, ns);
      expect(await healthOf(ns, kind)).toBe("");
      expect(await doctor()).not.toContain("TGB005");
    },
  };
}
