// A cluster in which the remedies of Events are followed.
import { expect, onTestFinished } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { enforcePolicies } from "../../support/chart.ts";
import { paste, warningOn } from "../../support/remedies/index.ts";
import { eventually, type Space, useWorld } from "../../support/world.ts";

export const flags = [
  "--controllers=load-balancers",
  "--drift-interval=20s",
  "--aws-max-retries=0",
  "--aws-api-throttle=Elastic Load Balancing v2:.=500:500",
  "--webhook-configuration=ballast-webhook",
];
/** The sandbox's configuration has another name than the one that the chart's role names. */
async function showWebhooks({ cluster }) {
  await cluster.kubectl([
    "create",
    "clusterrole",
    "hooks",
    "--verb=list,watch",
    "--resource=mutatingwebhookconfigurations",
  ]);
  await cluster.kubectl([
    "create",
    "clusterrolebinding",
    "hooks",
    "--clusterrole=hooks",
    "--serviceaccount=kube-system:ballast",
  ]);
}

export function useEvents() {
  // Some waits become Warnings only after two minutes.
  const world = useWorld({ speed: 10, ipv6: true, controller: { flags }, prepare: showWebhooks });

  const aws = (line: string) => paste(world, `aws ${line} --region ${world.aws.region}`);
  const on = (ns: Space, kind: string, name = "web") => warningOn(world, { kind, namespace: ns.name, name });
  const patchBinding = (ns: Space, spec: object, name = "web") => ns.patch(targetGroupBindings, name, { spec });

  async function runWith(...more: string[]) {
    await world.controller.restart({ flags: [...flags, ...more] });
    onTestFinished(() => world.controller.restart({ flags }));
  }

  /** The Warnings that are no active problem: each is printed until `seen` is called. */
  function eventsOn(ns: Space, resource, name = "web") {
    const before = new Set();
    const list = async () =>
      (await ns.events(resource, name)).filter(({ metadata }) => !before.has(metadata.resourceVersion));
    return {
      printed: async (code: string) => (await list()).find(({ reason }) => reason === code)?.message,
      async seen() {
        for (const { metadata } of await list()) before.add(metadata.resourceVersion);
      },
    };
  }

  /** Takes verbs from the chart's roles. The result grants them again, as a user would. */
  async function forbid(kind: "role" | "clusterrole", resource: string, verbs: string[]) {
    const { items } = JSON.parse(await world.cluster.kubectl(["get", kind, "-nkube-system", "-ojson"]));
    const roles = items.filter(({ metadata }) => metadata.name.startsWith("ballast"));
    const write = async (edit) => {
      for (const { metadata, rules } of roles)
        await world.cluster.kubectl([
          "patch",
          kind,
          metadata.name,
          "-nkube-system",
          "-p",
          JSON.stringify({ rules: rules.flatMap(edit) }),
        ]);
    };
    await write((rule) => {
      const left = rule.resources.includes(resource) ? rule.verbs.filter((verb) => !verbs.includes(verb)) : rule.verbs;
      return left.length > 0 ? [{ ...rule, verbs: left }] : [];
    });
    const account = "--as=system:serviceaccount:kube-system:ballast";
    await eventually(() =>
      expect(world.cluster.kubectl(["auth", "can-i", verbs[0], resource, "-nkube-system", account])).rejects.toThrow(),
    );
    const grant = () => write((rule) => [rule]);
    onTestFinished(grant);
    return grant;
  }

  /** The result allows the action that a message names. */
  function deny(action: string) {
    const most = { Effect: "Allow", NotAction: action, Resource: "*" };
    world.aws.iam.setPolicy("ballast", { Statement: [most] });
    onTestFinished(() => enforcePolicies(world));
    return ({ named: Action }) =>
      world.aws.iam.setPolicy("ballast", { Statement: [most, { Effect: "Allow", Action, Resource: "*" }] });
  }

  return { world, aws, on, patchBinding, runWith, eventsOn, forbid, deny };
}
