import type { LiveBalancer, LiveListener } from "../model/live.ts";
import { keepForeignListenersAnnotation } from "../model/objects.ts";
import type { Action } from "../model/routing.ts";
import { stackOfTags } from "../model/stack-id.ts";
import type { MutualAuthentication, WantedListener } from "../model/wanted.ts";
import { actionDifferences, afterSending, defaultRoute, nextActions, resolverFor } from "./actions.ts";
import { describeActions, differencesOf, nameListener } from "./describe.ts";
import { editBalancer, editListener, without } from "./edits.ts";
import { groupsFronting, isSecure, type ListenerPair, pairBalancers, pairListeners } from "./pairing.ts";
import { type Scene, tagsFor } from "./scene.ts";
import { type Decision, hold, type ListenerSpec, type Step, step } from "./step.ts";

function specOf(wanted: WantedListener, defaultActions: readonly Action[]): ListenerSpec {
  const { port, protocol, sslPolicy, alpnPolicy, mutualAuthentication, certificates } = wanted;
  if (!isSecure(wanted)) return { port, protocol, defaultActions };
  const defaultCertificate = certificates[0];
  return { port, protocol, defaultActions, defaultCertificate, sslPolicy, alpnPolicy, mutualAuthentication };
}

function describeMutual({ mode, trustStoreArn, ignoreExpiry, advertiseCaNames }: MutualAuthentication): string {
  if (mode !== "verify") return mode;
  const options = [ignoreExpiry ? ", ignoring expiry" : "", advertiseCaNames === "on" ? ", advertising CA names" : ""];
  return `verify with ${trustStoreArn}${options.join("")}`;
}

function settingsOf(listener: ListenerSpec): Record<string, string | undefined> {
  return {
    protocol: listener.protocol,
    certificate: listener.defaultCertificate,
    "TLS policy": listener.sslPolicy,
    "ALPN policy": listener.alpnPolicy,
    mTLS: listener.mutualAuthentication && describeMutual(listener.mutualAuthentication),
  };
}

export function createListeners(scene: Scene): Step[] {
  const resolve = resolverFor(scene);
  return pairBalancers(scene).flatMap(({ wanted: { listeners }, live: balancer }) => {
    if (!balancer) return [];
    const missing = listeners.filter(({ port }) => !balancer.listeners.some((live) => live.port === port));
    return missing.map((wanted) => {
      const spec = specOf(wanted, resolve(wanted.defaultActions));
      const tags = scene.settings.gate("ListenerRulesTagging") ? tagsFor(scene, wanted.resourceId, wanted.tags) : {};
      const shown = { ...settingsOf(spec), protocol: undefined, default: describeActions(spec.defaultActions) };
      return step({
        action: "create",
        resource: nameListener(wanted),
        differences: differencesOf({}, shown),
        write: { operation: "CreateListener", input: { ...spec, balancerArn: balancer.arn, tags } },
        after: (live, { id }) =>
          editBalancer(afterSending(live, defaultRoute(spec.port), spec.defaultActions), balancer.arn, (before) => ({
            listeners: [...before.listeners, { ...spec, arn: id, tags, certificates: [], rules: [], attributes: {} }],
          })),
      });
    });
  });
}

function modify(scene: Scene, { wanted, live: listener }: ListenerPair, resolved: readonly Action[]): Decision[] {
  // The old backend would keep its authentication, which needs HTTPS.
  const losesAuthentication = !isSecure(wanted) && listener.defaultActions.length > 1;
  const { actions, wait } = losesAuthentication
    ? { actions: resolved, wait: undefined }
    : nextActions(scene, listener.defaultActions, resolved, wanted.defaultOwner);
  const spec = specOf(wanted, actions);
  const { alpnPolicy = "None", mutualAuthentication = { mode: "off" } } = listener;
  const settings = differencesOf(settingsOf({ ...listener, alpnPolicy, mutualAuthentication }), settingsOf(spec));
  const route = defaultRoute(wanted.port);
  const differences = [...settings, ...actionDifferences(scene, route, listener.defaultActions, actions)];
  const waits = wait ? [wait] : [];
  if (differences.length === 0) return waits;
  const kept = isSecure(wanted) ? listener : undefined;
  const update = step({
    action: "update",
    resource: nameListener(listener),
    differences,
    owner: settings.length === 0 ? wanted.defaultOwner : undefined,
    role: wait && "warm-up",
    write: { operation: "ModifyListener", input: { ...spec, arn: listener.arn } },
    after: (live) =>
      editListener(afterSending(live, route, actions), listener.arn, ({ certificates }) => ({
        ...spec,
        defaultCertificate: spec.defaultCertificate,
        certificates: kept ? certificates : [],
        sslPolicy: spec.sslPolicy ?? kept?.sslPolicy,
        alpnPolicy: spec.alpnPolicy ?? kept?.alpnPolicy,
        mutualAuthentication: spec.mutualAuthentication ?? kept?.mutualAuthentication,
      })),
  });
  return [update, ...waits];
}

function modifyThose(scene: Scene, isDue: (pair: ListenerPair) => boolean): Decision[] {
  const resolve = resolverFor(scene);
  return pairListeners(scene)
    .filter(isDue)
    .flatMap((pair) => modify(scene, pair, resolve(pair.wanted.defaultActions)));
}

// Only HTTPS listeners take rules that authenticate, so a listener gains TLS before its rules change, and loses it after.
export const secureListeners = (scene: Scene): Decision[] =>
  modifyThose(scene, ({ wanted, live }) => isSecure(wanted) && !isSecure(live));

export const updateListeners = (scene: Scene): Decision[] =>
  modifyThose(scene, ({ wanted, live }) => isSecure(wanted) === isSecure(live));

export const unsecureListeners = (scene: Scene): Decision[] =>
  modifyThose(
    scene,
    ({ wanted, live }) =>
      !isSecure(wanted) && isSecure(live) && live.rules.every(({ actions }) => actions.length === 1),
  );

export function addCertificates(scene: Scene): Step[] {
  const additions = pairListeners(scene).flatMap(({ wanted, live: listener }) =>
    (isSecure(wanted) ? wanted.certificates : [])
      .filter((certificate) => !listener.certificates.includes(certificate))
      .map((certificate) =>
        step({
          action: "update",
          resource: nameListener(listener),
          differences: [{ field: "certificates", to: certificate }],
          write: { operation: "AddListenerCertificates", input: { arn: listener.arn, certificate } },
          after: (live) =>
            editListener(live, listener.arn, ({ certificates }) => ({ certificates: [...certificates, certificate] })),
        }),
      ),
  );
  const room = scene.atQuota && additions.length > 0 ? removeCertificates(scene) : [];
  return [...(room.length >= additions.length ? room : []), ...additions];
}

export function removeCertificates(scene: Scene): Step[] {
  return pairListeners(scene).flatMap(({ wanted, live: listener }) =>
    listener.certificates
      .filter(
        (certificate) => !wanted.certificates.includes(certificate) && certificate !== listener.defaultCertificate,
      )
      .map((certificate) =>
        step({
          action: "update",
          resource: nameListener(listener),
          differences: [{ field: "certificates", from: certificate }],
          write: { operation: "RemoveListenerCertificates", input: { arn: listener.arn, certificate } },
          after: (live) =>
            editListener(live, listener.arn, ({ certificates }) => ({
              certificates: certificates.filter((one) => one !== certificate),
            })),
        }),
      ),
  );
}

function isForeign({ settings }: Scene, listener: LiveListener): boolean {
  return settings.gate("ListenerRulesTagging") && !stackOfTags(settings.cluster, listener.tags);
}

export function deleteListeners(scene: Scene, type: LiveBalancer["type"]): Step[] {
  return pairBalancers(scene).flatMap(({ wanted, live: balancer }) => {
    if (balancer?.type !== type) return [];
    return balancer.listeners
      .filter(({ port }) => !wanted.listeners.some((listener) => listener.port === port))
      .filter(({ port }) => groupsFronting(scene, balancer.arn, port).length === 0)
      .filter((listener) => !(scene.consent.keepForeignListeners && isForeign(scene, listener)))
      .map((listener) => {
        const message = `Removed ${nameListener(listener)}, which someone else had added. Set ${keepForeignListenersAnnotation}=true to keep such listeners.`;
        return step({
          action: "delete",
          resource: nameListener(listener),
          announce: isForeign(scene, listener) ? { reason: "ForeignListenerRemoved", message } : undefined,
          write: { operation: "DeleteListener", input: { arn: listener.arn } },
          after: (live) =>
            editBalancer(live, balancer.arn, ({ listeners }) => ({ listeners: without(listeners, listener.arn) })),
        });
      });
  });
}

/** Whoever added such a rule may rely on it, and upstream leaves it too. */
export const reportForeignRules = (scene: Scene): Decision[] =>
  pairListeners(scene)
    .filter(({ live }) => live.hasForeignRules)
    .map(({ live }) =>
      hold({
        code: "ForeignRule",
        resource: nameListener(live),
        evidence: `Someone else added rules to ${nameListener(live)}, so some connections may not reach this Service.`,
        remedy: "Delete them in AWS unless you want them. Ballast leaves them as they are.",
      }),
    );
