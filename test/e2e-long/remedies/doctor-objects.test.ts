// Doctor's fixes for bindings, gates, manifests and what they leave behind.

import { beforeAll, describe, expect } from "vitest";
import { registerServiceWebhooks } from "../../../sandbox/service-webhooks.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import * as kinds from "../../../src/api/resources.ts";
import { bind, readyTargets, targetGroup } from "../../e2e/targets/fixture.ts";
import { nothing, serving, stackIn } from "../../support/balancers.ts";
import { commandsIn, paste, pasteAll, remedy } from "../../support/remedies/index.ts";
import { behaviourAnnotations, eventually, type Space } from "../../support/world.ts";
import { useDoctor } from "./doctor.ts";

const { world, found, aws, edit, app } = useDoctor();

describe("bindings and gates", () => {
  remedy("TGB001", "delete a binding whose group is gone", async () => {
    const [ns, group] = [await app(), targetGroup(world, { attached: false })];
    await aws(`elbv2 delete-target-group --target-group-arn ${group.arn}`);
    await bind(ns, "web", { targetGroupARN: group.arn });
    return {
      printed: found(`${ns.name}/web`, "bindings"),
      says: /Delete the binding/,
      follow: pasteAll(world),
      works: () => ns.gone(targetGroupBindings, "web"),
    };
  });

  remedy("TGB001", "delete a generated binding whose group is gone", async () => {
    const ns = await app();
    await ns.ingress("web");
    await serving(world, ns, "web");
    await world.controller.stop();
    const { balancers, groups } = stackIn(world, `${ns.name}/web`);
    await aws(`elbv2 delete-load-balancer --load-balancer-arn ${balancers[0].arn}`);
    await eventually(() => aws(`elbv2 delete-target-group --target-group-arn ${groups[0].arn}`));
    return {
      printed: found(new RegExp(`^${ns.name}/`), "bindings"),
      says: /The controller generated this binding\. Delete it/,
      follow: (printed) => Promise.all([pasteAll(world)(printed), world.controller.start()]),
      works: () => serving(world, ns, "web"),
    };
  });

  remedy("TGB002", "forward to the group", async () => {
    const [ns, group] = [await app(), targetGroup(world, { attached: false })];
    await bind(ns, "web", { targetGroupARN: group.arn });
    return {
      printed: found(`${ns.name}/web`, "bindings"),
      says: /Forward to the group from a listener/,
      follow: group.attach,
      works: async () => group.holds(await readyTargets(ns)),
    };
  });

  remedy("TGB003", "edit the port", async () => {
    const [ns, group] = [await app(), targetGroup(world)];
    await bind(ns, "web", { targetGroupARN: group.arn, serviceRef: { name: "web", port: 8080 } });
    return {
      printed: found(`${ns.name}/web`, "bindings"),
      says: /Set spec.serviceRef.port to (\d+)/,
      follow: (printed) => edit(printed, "port: 8080", `port: ${printed.named[0]}`),
      works: async () => group.holds(await readyTargets(ns)),
    };
  });

  remedy("TGB004", "remove the second binding of a group", async () => {
    const [ns, group] = [await app(), targetGroup(world)];
    await bind(ns, "first", { targetGroupARN: group.arn });
    await group.holds(await readyTargets(ns));
    await bind(ns, "twin", { targetGroupARN: group.arn });
    return {
      printed: found(`${ns.name}/twin`, "bindings"),
      says: /remove this one/,
      follow: pasteAll(world),
      works: async () => group.holds(await readyTargets(ns)),
    };
  });

  remedy("GATE001", "explain the pod, and make it healthy", async () => {
    const ns = await world.namespace({ gates: true });
    await ns.service("web");
    await ns.ingress("web");
    await ns.hostname("web");
    await ns.deployment("web", { replicas: 1, podAnnotations: { [behaviourAnnotations.healthy]: "false" } });
    return {
      printed: found(new RegExp(`^${ns.name}/`), "gates"),
      says: /pod waits for \S+: (\S+)\. .*Health checks failed/,
      async follow({ commands, named: [pod] }) {
        expect(await paste(world, commands.at(-1))).toContain("Health checks failed");
        await ns.annotate(kinds.pods, pod, { [behaviourAnnotations.healthy]: "true" });
      },
      works: () => ns.readyPods("web", 1),
    };
  });

  remedy("GATE002", "restart the workload", async () => {
    const ns = await app({ gates: true });
    await ns.ingress("web");
    const gates = async () => (await ns.readyPods("web")).map(({ spec }) => spec.readinessGates?.length);
    return {
      printed: found(new RegExp(`^${ns.name}/`), "gates"),
      says: /Restart their workload/,
      follow: pasteAll(world),
      works: async () => expect(await gates()).toEqual([1, 1]),
    };
  });
});

describe("manifests", () => {
  const isServed = (ns: Space) => () => serving(world, ns, "web");

  remedy("ING001", "write the key that it suggests", async () => {
    const ns = await app();
    await ns.ingress("web", { annotations: { "healthcheck-pth": "/up" } });
    return {
      printed: found(`${ns.name}/web`, "manifests"),
      says: /"(\S+)" is not an annotation.* Did you mean (\S+)\?/,
      follow: (printed) => edit(printed, ...printed.named),
      works: () => expect(JSON.stringify(stackIn(world, `${ns.name}/web`).groups)).toContain('"/up"'),
    };
  });

  remedy("ING002", "lower the order", async () => {
    const ns = await app();
    await ns.ingress("all", { annotations: { "group.name": "edge", "group.order": "1" }, paths: { "/": "web" } });
    await ns.ingress("web", { annotations: { "group.name": "edge", "group.order": "2" }, paths: { "/api": "web" } });
    return {
      printed: found(`${ns.name}/web`, "manifests"),
      says: /Give this Ingress a lower group.order/,
      follow: (printed) => edit(printed, 'order: "2"', 'order: "0"'),
      works: () => serving(world, ns, "web", { path: "/api" }),
    };
  });

  remedy("ING003", "write one of the choices", async () => {
    const ns = await app();
    await ns.ingress("web", { annotations: { scheme: "sideways" } });
    return {
      printed: found(`${ns.name}/web`, "manifests"),
      says: /\b(internal)\b/,
      follow: (printed) => edit(printed, "scheme: sideways", `scheme: ${printed.named[0]}`),
      works: isServed(ns),
    };
  });

  remedy("ING004", "end a pause", async () => {
    const ns = await app();
    await ns.ingress("web", { annotations: { "ballast/paused": "true" } });
    return {
      printed: found(`${ns.name}/web`, "manifests"),
      says: /Remove the annotation/,
      follow: pasteAll(world),
      works: isServed(ns),
    };
  });
});

describe("the same sentences elsewhere", () => {
  for (const command of ["plan", "explain ingress/web"]) {
    remedy("Paused", `paste what ${command} prints`, async () => {
      const ns = await app();
      await ns.ingress("web", { annotations: { "ballast/paused": "true" } });
      const printed = async () =>
        /held \(Paused\).*\n.*/.exec(await paste(world, `ballast ${command} -n ${ns.name}`))?.[0];
      return {
        printed,
        says: /Remove the annotation/,
        follow: pasteAll(world),
        works: () => serving(world, ns, "web"),
      };
    });
  }

  remedy("UnknownAnnotation", "write the key that kubectl's warning suggests", async () => {
    await registerServiceWebhooks(world);
    const ns = await app();
    await ns.ingress("web");
    let key = "alb.ingress.kubernetes.io/healthcheck-pth";
    const annotate = (flags = "") =>
      paste(world, `kubectl -n ${ns.name} annotate ingress web ${key}=/up ${flags} 2>&1`);
    return {
      printed: async () => /^Warning: .*/m.exec(await annotate("--dry-run=server --overwrite"))?.[0],
      says: /Did you mean (\S+)\?/,
      follow({ named }) {
        [key] = named;
        return annotate();
      },
      works: () => expect(JSON.stringify(stackIn(world, `${ns.name}/web`).groups)).toContain('"/up"'),
    };
  });
});

describe("what is left behind", () => {
  async function orphaned() {
    const ns = await app();
    await ns.ingress("web");
    await serving(world, ns, "web");
    await world.controller.stop();
    await ns.patch(kinds.ingresses, "web", { metadata: { finalizers: null } });
    await ns.delete(kinds.ingresses, "web");
    await world.controller.start();
    return `${ns.name}/web`;
  }
  let stack: string;
  beforeAll(async () => {
    stack = await orphaned();
  });
  const orphan = (says: RegExp, kind: keyof typeof nothing) => () => ({
    printed: found(/./, "orphans"),
    says,
    follow: pasteAll(world),
    works: () => expect(stackIn(world, stack)[kind]).toEqual([]),
  });
  remedy("ORPH001", "delete the load balancer", orphan(/and delete it/, "balancers"));
  remedy("ORPH002", "delete the binding and the target group", orphan(/Delete it\./, "groups"));
  remedy("ORPH003", "delete the security group", orphan(/Delete it\./, "securityGroups"));

  remedy("ORPH002", "wait for the load balancer to go", async () => {
    const left = await orphaned();
    return {
      printed: found(/./, "orphans"),
      says: /Delete it once its load balancer is gone/,
      async follow() {
        for (const code of ["ORPH001", "ORPH002", "ORPH003"]) {
          const text = await found(/./, "orphans")(code);
          await pasteAll(world)({ text, commands: commandsIn(text) });
        }
      },
      works: () => expect(stackIn(world, left)).toEqual(nothing),
    };
  });

  remedy("FIN001", "start the controller, when resources are left", async () => {
    const ns = await app();
    await ns.ingress("web");
    await serving(world, ns, "web");
    await world.controller.stop();
    await ns.delete(kinds.ingresses, "web");
    return {
      printed: found(`${ns.name}/web`, "finalizers"),
      says: /Check that the controller runs, and read the object's Events/,
      async follow({ commands: [events] }) {
        expect(await paste(world, events)).toContain("Ingress/web");
        await world.controller.start();
      },
      works: () => expect(stackIn(world, `${ns.name}/web`)).toEqual(nothing),
    };
  });

  remedy("FIN001", "remove the finalizer, when nothing is left in AWS", async () => {
    const ns = await app();
    await world.controller.stop();
    await ns.ingress("web");
    await ns.patch(kinds.ingresses, "web", { metadata: { finalizers: ["ingress.k8s.aws/resources"] } });
    await ns.delete(kinds.ingresses, "web");
    return {
      printed: found(`${ns.name}/web`, "finalizers"),
      says: /remove the finalizer/,
      follow: pasteAll(world),
      works: () => ns.gone(kinds.ingresses, "web"),
    };
  });
});
