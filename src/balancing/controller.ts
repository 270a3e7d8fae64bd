import { refOf } from "../api/ref.ts";
import { checkAccess, findVpcId } from "../aws/vpc.ts";
import { UserError } from "../common/errors.ts";
import { sampleNodes } from "../kube/node-sample.ts";
import type { Controller, ControllerContext, ControllerDefinition } from "../runtime/controller.ts";
import { type HttpResponse, metricsRoute } from "../runtime/http.ts";
import { readFlags } from "../settings/flags.ts";
import { type BalancingSettings, balancingFlags, balancingGates } from "./model/flags.ts";
import { isOwnershipTag } from "./model/stack-id.ts";
import { watchOptIns } from "./opt-ins.ts";
import { watchSources } from "./stacks/caches.ts";
import { openStacks } from "./stacks/controller.ts";
import { type BalancingDeps, indexByStack } from "./stacks/deps.ts";
import { expectedBindings } from "./stacks/expected-bindings.ts";
import { HealthAnnotator, watchHealth } from "./stacks/health.ts";
import { StackObjects } from "./stacks/objects.ts";
import { takeoverBlocker } from "./stacks/takeover-blocker.ts";
import { Targets } from "./targets/index.ts";
import { checkWebhookFlags, openWebhooks } from "./webhooks/index.ts";

function readSettings({
  given,
  givenGates,
  options,
}: Pick<ControllerContext, "given" | "givenGates" | "options">): BalancingSettings {
  const flag = readFlags(balancingFlags, given);
  const gate = readFlags(balancingGates, givenGates, (name) => `--feature-gates ${name}`);
  const cluster = options("cluster-name");
  if (cluster === undefined) {
    throw new UserError(
      "Load balancers need --cluster-name. Pass it, or run only the autoscaler with --controllers=autoscaler.",
    );
  }
  const backendGroup = flag("backend-security-group");
  if (backendGroup !== undefined && !backendGroup.startsWith("sg-")) {
    throw new UserError("--backend-security-group takes a security group's ID. Write it as in sg-0123456789abcdef0.");
  }
  const reserved = [...Object.keys(flag("default-tags")), ...flag("external-managed-tags")].find(isOwnershipTag);
  if (reserved) {
    throw new UserError(
      `The tag ${reserved} marks ownership. Remove it from --default-tags and --external-managed-tags.`,
    );
  }
  const contested = flag("external-managed-tags").find((key) => Object.hasOwn(flag("default-tags"), key));
  if (contested) {
    throw new UserError(
      `The tag ${contested} is in both --default-tags and --external-managed-tags. Remove it from one.`,
    );
  }
  checkWebhookFlags(flag);
  return { cluster, flag, gate };
}

/** Declares the caches of the load balancer controller. The controller and the read-only commands share it. */
export async function createBalancingDeps(
  context: ControllerContext,
): Promise<BalancingDeps & { readonly targets: Targets }> {
  const settings = readSettings(context);
  const vpcId = await findVpcId({
    aws: context.aws,
    id: settings.flag("aws-vpc-id"),
    tags: settings.flag("aws-vpc-tags"),
    nodes: () => sampleNodes(context.kube),
  });
  const objects = new StackObjects(watchSources(context.watches, settings), settings);
  const targets = new Targets(context, {
    settings,
    vpcId,
    services: objects.caches.services,
    expectedBindings: (namespace) => expected(namespace).missing,
    declaredBindings: (namespace) => expected(namespace).all,
    switchableBindings: (namespace) => expected(namespace).switchable,
  });
  const { bindings } = targets;
  const expected = expectedBindings(objects, bindings, settings);
  return { context, settings, vpcId, objects, targets, bindings, bindingsByStack: indexByStack(bindings) };
}

async function create(context: ControllerContext): Promise<Controller> {
  const deps = await createBalancingDeps(context);
  await checkAccess(context.aws, deps.vpcId);
  const { flag } = deps.settings;
  const health = watchHealth(deps);
  const runStacks = openStacks(deps, health, deps.targets.deps.health);
  const webhooks = openWebhooks(deps, deps.targets);
  const reportOptIns = watchOptIns(context.watches, flag("watch-namespace"));
  let isReady = false;
  const readiness = (): HttpResponse => {
    const obstacle = isReady ? webhooks.obstacle() : context.watches.problems().join("\n") || "starting";
    return obstacle === undefined ? { status: 200, body: "ok" } : { status: 503, body: obstacle };
  };
  const isUpstreamsLease = flag("leader-election-id") === balancingFlags["leader-election-id"].fallback;
  return {
    eventSource: "ballast",
    lease: {
      enabled: flag("enable-leader-election"),
      namespace: flag("leader-election-namespace") ?? context.namespace,
      name: flag("leader-election-id"),
    },
    endpoints: [
      { flag: "--metrics-bind-addr", address: flag("metrics-bind-addr"), routes: metricsRoute(context.metrics) },
      {
        flag: "--health-probe-bind-addr",
        address: flag("health-probe-bind-addr"),
        routes: { "/healthz": () => ({ status: 200, body: "ok" }), "/readyz": readiness },
      },
    ],
    async ready() {
      await webhooks.serve();
      isReady = true;
    },
    blocker: async () =>
      isUpstreamsLease && flag("enable-leader-election") ? (await takeoverBlocker(context.kube))?.message : undefined,
    waiting: () => deps.objects.waiting().map(refOf),
    annotateStandby(signal) {
      const annotators = health.map((kind) => new HealthAnnotator(deps, kind, { kube: context.kube, signal }));
      return {
        update(problems) {
          for (const annotator of annotators) annotator.update("standby", problems);
        },
        ended: Promise.all(annotators.map((annotator) => annotator.run())),
      };
    },
    async lead(leader) {
      await Promise.all([reportOptIns(leader), webhooks.lead(leader), deps.targets.lead(leader), runStacks(leader)]);
    },
  };
}

export const loadBalancerController: ControllerDefinition = {
  name: "load-balancers",
  flags: balancingFlags,
  gates: balancingGates,
  check: readSettings,
  create,
};
