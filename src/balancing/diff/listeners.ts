import { command } from "../../common/command.ts";
import type { DesiredListener, MutualAuthentication } from "../model/desired.ts";
import { isRefused } from "../model/listener-refusals.ts";
import { certificatesOn, type LiveBalancer, type LiveListener } from "../model/live.ts";
import { keepForeignListenersAnnotation } from "../model/objects.ts";
import type { Action } from "../model/routing.ts";
import { stackOfTags } from "../model/stack-id.ts";
import { actionDifferences, afterSending, defaultRoute, nextActions, resolverFor } from "./actions.ts";
import { isWithdrawn, withCertificateArns } from "./certificate-pairing.ts";
import { type KeptListener, keptListeners } from "./departing-listeners.ts";
import { describeActions, differencesOf, nameListener } from "./describe.ts";
import { editBalancer, editListener, without } from "./edits.ts";
import { type DiffInput, tagsFor } from "./input.ts";
import {
  gainsVerification,
  groupsFronting,
  isSecure,
  type ListenerPair,
  pairBalancers,
  pairListeners,
} from "./pairing.ts";
import { hold, type ListenerSpec, type Step, type StepOrWait, step } from "./step.ts";

function specOf(desired: DesiredListener, defaultActions: readonly Action[]): ListenerSpec {
  const { port, protocol, sslPolicy, alpnPolicy, mutualAuthentication, certificates } = desired;
  if (!isSecure(desired)) return { port, protocol, defaultActions };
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

function withSettingsOf(live: LiveListener, desired: DesiredListener): DesiredListener {
  const { sslPolicy, alpnPolicy, mutualAuthentication } = live;
  return { ...desired, sslPolicy, alpnPolicy, mutualAuthentication, certificates: certificatesOn(live) };
}

export function createListeners(diffInput: DiffInput): Step[] {
  const resolve = resolverFor(diffInput);
  return pairBalancers(diffInput).flatMap(({ desired: { listeners }, live: balancer }) => {
    if (!balancer) return [];
    const missing = listeners
      .filter(({ port }) => !balancer.listeners.some((live) => live.port === port))
      .filter(({ port }) => !isRefused(diffInput.listenerRefusals, port, "listener"));
    const ready = missing.flatMap((desired) => withCertificateArns(diffInput, desired, undefined) ?? []);
    return ready.map((desired) => {
      const spec = specOf(desired, resolve(desired.defaultActions));
      const tags = diffInput.settings.gate("ListenerRulesTagging")
        ? tagsFor(diffInput, desired.resourceId, desired.tags)
        : {};
      const shown = { ...settingsOf(spec), protocol: undefined, default: describeActions(spec.defaultActions) };
      return step({
        action: "create",
        resource: nameListener(desired),
        differences: differencesOf({}, shown),
        owner: balancer.type === "network" ? desired.defaultOwner : undefined,
        write: { operation: "CreateListener", input: { ...spec, balancerArn: balancer.arn, tags } },
        after: (live, { id }) =>
          editBalancer(afterSending(live, defaultRoute(spec.port), spec.defaultActions), balancer.arn, (before) => ({
            listeners: [...before.listeners, { ...spec, arn: id, tags, certificates: [], rules: [], attributes: {} }],
          })),
      });
    });
  });
}

function modify(
  diffInput: DiffInput,
  { desired, live: listener }: ListenerPair,
  resolved: readonly Action[],
): StepOrWait[] {
  // The old backend would keep its authentication, which needs HTTPS.
  const losesAuthentication = !isSecure(desired) && listener.defaultActions.length > 1;
  const { actions, wait } = losesAuthentication
    ? { actions: resolved, wait: undefined }
    : nextActions(diffInput, listener.defaultActions, resolved, desired.defaultOwner);
  const keepsSettings = isRefused(diffInput.listenerRefusals, desired.port, "settings");
  const spec = specOf(keepsSettings ? withSettingsOf(listener, desired) : desired, actions);
  const { alpnPolicy = "None", mutualAuthentication = { mode: "off" } } = listener;
  const settings = differencesOf(settingsOf({ ...listener, alpnPolicy, mutualAuthentication }), settingsOf(spec));
  const route = defaultRoute(desired.port);
  const differences = [...settings, ...actionDifferences(diffInput, route, listener.defaultActions, actions)];
  const waits = wait ? [wait] : [];
  if (differences.length === 0) return waits;
  const kept = isSecure(desired) ? listener : undefined;
  const update = step({
    action: "update",
    resource: nameListener(listener),
    differences,
    owner: settings.length === 0 ? desired.defaultOwner : undefined,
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

function modifyThose(diffInput: DiffInput, isDue: (pair: ListenerPair) => boolean): StepOrWait[] {
  const resolve = resolverFor(diffInput);
  return pairListeners(diffInput)
    .filter(isDue)
    .flatMap((pair) => modify(diffInput, pair, resolve(pair.desired.defaultActions)));
}

/** Changes these settings and nothing else, so that AWS can refuse nothing else. */
function modifyOnly(listener: LiveListener, change: Partial<ListenerSpec>): Step {
  const { arn, port, protocol, sslPolicy, alpnPolicy, defaultCertificate, defaultActions } = listener;
  const spec = { port, protocol, sslPolicy, alpnPolicy, defaultCertificate, defaultActions, ...change };
  return step({
    action: "update",
    resource: nameListener(listener),
    differences: differencesOf(settingsOf(listener), settingsOf({ ...listener, ...change })),
    write: { operation: "ModifyListener", input: { ...spec, arn } },
    after: (live) => editListener(live, arn, () => change),
  });
}

/** A new rule must not serve unverified clients. The listener's other changes wait for their turn. */
export const verifyClients = (diffInput: DiffInput): Step[] =>
  pairListeners(diffInput)
    .filter(({ desired, live }) => isSecure(desired) && isSecure(live) && gainsVerification(desired, live))
    .map(({ desired: { mutualAuthentication }, live }) => modifyOnly(live, { mutualAuthentication }));

// Only HTTPS listeners take rules that authenticate, so a listener gains TLS before its rules change, and loses it
// after.
export const secureListeners = (diffInput: DiffInput): StepOrWait[] =>
  modifyThose(diffInput, ({ desired, live }) => isSecure(desired) && !isSecure(live));

export const updateListeners = (diffInput: DiffInput): StepOrWait[] =>
  modifyThose(diffInput, ({ desired, live }) => isSecure(desired) === isSecure(live));

export const unsecureListeners = (diffInput: DiffInput): StepOrWait[] =>
  modifyThose(
    diffInput,
    ({ desired, live }) =>
      !isSecure(desired) && isSecure(live) && live.rules.every(({ actions }) => actions.length === 1),
  );

export function addCertificates(diffInput: DiffInput): Step[] {
  const additions = pairListeners(diffInput).flatMap(({ desired, live: listener }) =>
    (isSecure(desired) ? desired.certificates : [])
      .filter((certificate) => !listener.certificates.includes(certificate))
      .filter((certificate) => !isRefused(diffInput.listenerRefusals, listener.port, "certificate", certificate))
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
  const room = diffInput.atQuota && additions.length > 0 ? removeCertificates(diffInput) : [];
  return [...(room.length >= additions.length ? room : []), ...additions];
}

const removeCertificate = (listener: LiveListener, certificate: string): Step =>
  step({
    action: "update",
    resource: nameListener(listener),
    differences: [{ field: "certificates", from: certificate }],
    write: { operation: "RemoveListenerCertificates", input: { arn: listener.arn, certificate } },
    after: (live) =>
      editListener(live, listener.arn, ({ certificates }) => ({
        certificates: certificates.filter((one) => one !== certificate),
      })),
  });

export function removeCertificates(diffInput: DiffInput): Step[] {
  return pairListeners(diffInput).flatMap(({ desired, live: listener }) =>
    listener.certificates
      .filter(
        (certificate) => !desired.certificates.includes(certificate) && certificate !== listener.defaultCertificate,
      )
      .map((certificate) => removeCertificate(listener, certificate)),
  );
}

/** One that gives way to a certificate which this listener lacks stays, and so does its last. */
function withdrawCertificates(diffInput: DiffInput, { live, successors }: KeptListener): Step[] {
  const attached = certificatesOn(live);
  const own = diffInput.live.certificates ?? [];
  const coming = own.filter(({ arn }) => !attached.includes(arn) && !isWithdrawn(diffInput, arn, successors));
  const isReplaced = (arn: string): boolean =>
    own.some((old) => old.arn === arn && coming.some(({ names }) => names.some((name) => old.names.includes(name))));
  const staying = attached.filter((arn) => !isWithdrawn(diffInput, arn, successors) || isReplaced(arn));
  const [defaultCertificate] = staying;
  if (!defaultCertificate) return [];
  const removals = live.certificates.filter((arn) => !staying.includes(arn)).map((arn) => removeCertificate(live, arn));
  if (defaultCertificate === live.defaultCertificate) return removals;
  return [{ ...modifyOnly(live, { defaultCertificate }), next: removals }];
}

export const narrowKeptCertificates = (diffInput: DiffInput): Step[] =>
  keptListeners(diffInput)
    .flatMap((kept) => withdrawCertificates(diffInput, kept))
    .map((one) => ({ ...one, role: "side" }));

function isForeign({ settings }: DiffInput, listener: LiveListener): boolean {
  return settings.gate("ListenerRulesTagging") && !stackOfTags(settings.cluster, listener.tags);
}

export const deleteListener = (balancer: LiveBalancer, listener: LiveListener): Step =>
  step({
    action: "delete",
    resource: nameListener(listener),
    write: { operation: "DeleteListener", input: { arn: listener.arn } },
    after: (live) =>
      editBalancer(live, balancer.arn, ({ listeners }) => ({ listeners: without(listeners, listener.arn) })),
  });

export function deleteListeners(diffInput: DiffInput, type: LiveBalancer["type"]): Step[] {
  const kept = keptListeners(diffInput).map(({ live }) => live);
  return pairBalancers(diffInput).flatMap(({ desired, live: balancer }) => {
    if (balancer?.type !== type) return [];
    return balancer.listeners
      .filter((listener) => !kept.includes(listener))
      .filter(({ port }) => !desired.listeners.some((listener) => listener.port === port))
      .filter(({ port }) => groupsFronting(diffInput, balancer.arn, port).length === 0)
      .filter((listener) => !(diffInput.overrides.keepForeignListeners && isForeign(diffInput, listener)))
      .map((listener) => {
        const message = `Removed ${nameListener(listener)}, which someone else had added. Set ${keepForeignListenersAnnotation}=true to keep such listeners.`;
        const announce = isForeign(diffInput, listener)
          ? ({ reason: "ForeignListenerRemoved", message } as const)
          : undefined;
        return { ...deleteListener(balancer, listener), announce };
      });
  });
}

/** Whoever added such a rule may rely on it, and upstream leaves it too. */
export const reportForeignRules = (diffInput: DiffInput): StepOrWait[] =>
  pairListeners(diffInput)
    .filter(({ live }) => live.hasForeignRules)
    .map(({ live }) =>
      hold({
        code: "ForeignRule",
        resource: nameListener(live),
        evidence: `Someone else added rules to ${nameListener(live)}, so some connections may not reach this ${diffInput.members[0]?.kind}.`,
        remedy: [
          "Ballast leaves them as they are. Unless you want them, delete them in AWS. This lists them: ",
          command("aws", "elbv2", "describe-rules", "--listener-arn", live.arn),
        ],
      }),
    );
