// The remedies of Events on pods, namespaces, Services and Ingresses that need a cluster.
import { expect, onTestFinished } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import * as kinds from "../../../src/api/resources.ts";
import { addPod, bind, networking, reaches, targetGroup } from "../../e2e/targets/fixture.ts";
import { annotate, answers, nothing, serving, stackIn } from "../../support/balancers.ts";
import { paste, pasteAll, remedy, warningOn } from "../../support/remedies/index.ts";
import { behaviourAnnotations, eventually } from "../../support/world.ts";
import { useEvents } from "./events.ts";

const { world, on, runWith, eventsOn, forbid } = useEvents();

async function gated(gates: boolean) {
  const ns = await world.namespace({ gates });
  const group = targetGroup(world);
  await ns.service("web");
  await bind(ns, "web", { targetGroupARN: group.arn, networking: networking(group.source, 8080) });
  return { ns, group, binding: await reaches(ns, "web") };
}

remedy("ReadinessGateMissed", "delete the pod", async () => {
  const { ns, binding } = await gated(true);
  await world.controller.stop();
  // Ages are kept to the second.
  await eventually(() => expect(Date.now()).toBeGreaterThan(Date.parse(binding.metadata.creationTimestamp) + 1000));
  await ns.deployment("web", { replicas: 1 });
  const [pod] = await ns.readyPods("web", 1);
  await world.controller.start();
  return {
    printed: on(ns, "Pod", pod.metadata.name),
    says: /Delete it/,
    follow: pasteAll(world),
    works: async () => expect((await ns.readyPods("web", 1))[0].spec.readinessGates).toHaveLength(1),
  };
});

remedy("ReadinessGateOpenedEarly", "make the pod pass its health check", async () => {
  const { ns, group } = await gated(false);
  await addPod(ns, "web", { annotations: { [behaviourAnnotations.healthy]: "false" } });
  const { printed, seen } = eventsOn(ns, kinds.pods);
  return {
    printed,
    says: /Health checks failed/,
    async follow() {
      await ns.annotate(kinds.pods, "web", { [behaviourAnnotations.healthy]: "true" });
      await eventually(() => expect(group.healthy()).toHaveLength(1));
      await seen();
    },
    works: () => ns.readyPods("web", 1),
  };
});

async function unmutatedService() {
  const name = "ballast-webhook";
  const { webhooks } = await world.root.get(kinds.mutatingWebhookConfigurations, name);
  const rules = [{ apiGroups: [""], apiVersions: ["v1"], resources: ["services"], operations: ["CREATE"] }];
  // It is never called, as when no replica answers.
  const missed = {
    ...webhooks[0],
    name: "mservice.elbv2.k8s.aws",
    rules,
    namespaceSelector: {},
    matchConditions: [{ name: "never", expression: "false" }],
  };
  await world.root.patch(kinds.mutatingWebhookConfigurations, name, { webhooks: [...webhooks, missed] });
  onTestFinished(() => world.root.patch(kinds.mutatingWebhookConfigurations, name, { webhooks }));
  const ns = await world.namespace();
  await ns.service("web", { serviceType: "LoadBalancer" });
  return ns;
}

remedy("ServiceClassMissed", "create the Service again with the class", async () => {
  const ns = await unmutatedService();
  return {
    printed: on(ns, "Service"),
    says: /create the Service again with (\w+): (\S+)\. /,
    async follow({ named: [field, value] }) {
      const { spec } = await ns.get(kinds.services, "web");
      await ns.delete(kinds.services, "web");
      await ns.apply({
        apiVersion: "v1",
        kind: "Service",
        metadata: { name: "web" },
        spec: { type: spec.type, ports: [{ port: 80 }], selector: spec.selector, [field]: value },
      });
    },
    works: () => ns.hostname("web", kinds.services),
  };
});

remedy("ServiceClassMissed", "leave it to the cloud provider", async () => {
  const ns = await unmutatedService();
  return {
    printed: on(ns, "Service"),
    says: /annotate it (\S+)=(\w+)/,
    follow: ({ named: [key, value] }) => ns.annotate(kinds.services, "web", { [key]: value }),
    works: () => expect(stackIn(world, `${ns.name}/web`)).toEqual(nothing),
  };
});

remedy("Unsupported", "remove a namespace's label", async () => {
  const ns = await world.namespace({ labels: { "elbv2.k8s.aws/quic-server-id-inject": "enabled" } });
  const labels = async () => Object.keys((await ns.get(kinds.namespaces, ns.name)).metadata.labels);
  return {
    printed: warningOn(world, { kind: "Namespace", name: ns.name }),
    says: /remove the label/,
    follow: pasteAll(world),
    works: async () => expect(await labels()).toEqual(["kubernetes.io/metadata.name"]),
  };
});

async function site(annotations = {}) {
  const ns = await world.namespace();
  await ns.app("web");
  await ns.ingress("web", { annotations });
  const hostname = await serving(world, ns, "web");
  const isGone = async () => {
    await ns.gone(kinds.ingresses, "web");
    expect(stackIn(world, `${ns.name}/web`)).toEqual(nothing);
  };
  return { ns, hostname, isGone, printed: on(ns, "Ingress") };
}

remedy("Paused", "remove an Ingress's annotation", async () => {
  const { ns, hostname, printed } = await site();
  await annotate(ns, "web", { "ballast/paused": "true", "listen-ports": '[{"HTTP": 8080}]' });
  return {
    printed,
    says: /Remove the annotation/,
    follow: pasteAll(world),
    works: () => answers(world, hostname, { port: 8080 }, "web-web"),
  };
});

remedy("DeletionHeld", "confirm a deletion of a burst, over an annotation that says false", async () => {
  await runWith("--max-deletion-burst=1");
  const [first, second] = await Promise.all([site(), site({ "ballast/confirm-deletion": "false" })]);
  await first.ns.delete(kinds.ingresses, "web");
  await eventually(first.isGone);
  await second.ns.delete(kinds.ingresses, "web");
  return { printed: second.printed, says: /confirm that/, follow: pasteAll(world), works: second.isGone };
});

remedy("BindingNotDeleted", "describe the binding, and remove what holds it", async () => {
  const { ns, printed, isGone } = await site();
  const [{ metadata }] = await ns.list(targetGroupBindings);
  await ns.patch(targetGroupBindings, metadata.name, {
    metadata: { finalizers: [...metadata.finalizers, "example.com/backup"] },
  });
  await ns.delete(kinds.ingresses, "web");
  return {
    printed,
    says: /See why/,
    async follow({ commands: [describe] }) {
      expect(await paste(world, describe)).toContain("example.com/backup");
      await ns.patch(targetGroupBindings, metadata.name, { metadata: { finalizers: null } });
    },
    works: isGone,
  };
});

remedy("StateNotStored", "let Ballast write ConfigMaps", async () => {
  const follow = await forbid("role", "configmaps", ["create", "update"]);
  const { ns, printed } = await site();
  const records = async () => JSON.stringify(await world.kube.list(kinds.configMaps, { namespace: "kube-system" }));
  return {
    printed,
    says: /Let Ballast create, update and delete ConfigMaps/,
    follow,
    works: async () => expect(await records()).toContain(`ingress:${ns.name}/web`),
  };
});

remedy("NoNodePort", "paste the command from the Event of a generated binding's Ingress", async () => {
  const ns = await world.namespace();
  await ns.app("web", { serviceType: "NodePort" });
  await ns.ingress("web", { annotations: { "target-type": "instance" } });
  const hostname = await serving(world, ns, "web");
  await ns.patch(kinds.services, "web", { spec: { type: "ClusterIP" } });
  return {
    printed: on(ns, "Ingress"),
    says: /give it node ports/,
    follow: pasteAll(world),
    works: () => answers(world, hostname, {}, "web-web"),
  };
});
