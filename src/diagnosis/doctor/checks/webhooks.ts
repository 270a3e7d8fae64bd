import { X509Certificate } from "node:crypto";
import { describeRef, keyOf } from "../../../api/ref.ts";
import * as kinds from "../../../api/resources.ts";
import { matchesSelector } from "../../../api/selector.ts";
import { formatTime } from "../../../api/time.ts";
import type { ValidatingWebhookConfiguration } from "../../../api/wire.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import { command } from "../../../common/command.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import type { KubeClient } from "../../../kube/client.ts";
import type { Installation } from "../../session/installations.ts";
import type { CheckContext } from "../context.ts";
import { type CheckOutput, type Finding, type FindingSubject, kubectl } from "../finding.ts";

type Webhook = NonNullable<ValidatingWebhookConfiguration["webhooks"]>[number];

/** The webhooks of one configuration that one Service or URL serves. */
interface Hooks {
  readonly subject: FindingSubject;
  readonly service: { readonly namespace: string; readonly name: string } | undefined;
  readonly webhooks: readonly Webhook[];
}

const dayMs = 86_400_000;

async function readHooks(kube: KubeClient): Promise<Hooks[]> {
  const both: readonly kinds.Resource<ValidatingWebhookConfiguration>[] = [
    kinds.mutatingWebhookConfigurations,
    kinds.validatingWebhookConfigurations,
  ];
  const lists = both.map(async (resource) =>
    (await kube.list(resource)).flatMap(({ metadata, webhooks = [] }) => {
      // As ballast migrate leaves those of a controller that it has stopped.
      const called = webhooks.filter((one) => !one.matchConditions?.some(({ expression }) => expression === "false"));
      const byServer = groupBy(called, ({ clientConfig }) => clientConfig.service && keyOf(clientConfig.service));
      const subject = { kind: resource.kind, name: metadata.name };
      return [...byServer.values()].map((some) => ({
        subject,
        service: some[0]?.clientConfig.service,
        webhooks: some,
      }));
    }),
  );
  return (await Promise.all(lists)).flat();
}

/** Undefined when it is served. Otherwise a clause. */
async function whyUnserved(kube: KubeClient, name: NonNullable<Hooks["service"]>): Promise<string | undefined> {
  const service = await kube.get(kinds.services, name);
  if (!service) return "does not exist";
  if (service.spec?.type === "ExternalName") return undefined;
  const labelSelector = `kubernetes.io/service-name=${name.name}`;
  const slices = await kube.list(kinds.endpointSlices, { namespace: name.namespace, labelSelector });
  const isServed = slices.some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false));
  return isServed ? undefined : "has no ready endpoint";
}

export async function* checkWebhooks({ session: { kube } }: CheckContext): CheckOutput<"webhooks"> {
  for (const { subject, service, webhooks } of await readHooks(kube)) {
    const closed = webhooks.filter(({ failurePolicy }) => failurePolicy !== "Ignore");
    const why = service && closed.length > 0 && (await whyUnserved(kube, service));
    if (!why) continue;
    const resources = unique(closed.flatMap(({ rules = [] }) => rules.flatMap((rule) => rule.resources ?? [])));
    const patch = { webhooks: closed.map(({ name }) => ({ name, failurePolicy: "Ignore" })) };
    const isUpstreams = closed.every(({ name }) => name.endsWith(".elbv2.k8s.aws"));
    const cause = isUpstreams
      ? "A chart that installs the controller together with such objects fails the first time for this reason. Apply them once its pods are ready. Ballast's webhooks never block. "
      : "Bring its pods back, or delete the configuration if they are gone for good. ";
    yield {
      code: "HOOK001",
      subject,
      evidence: `Service ${keyOf(service)} ${why}, and the failurePolicy of ${listInWords(
        closed.map(({ name }) => name),
        "and",
        3,
      )} is Fail. So the API server refuses the ${listInWords(resources)} that it would send there.`,
      fix: `${cause}The second command lets requests through unchecked meanwhile.`,
      commands: [
        command("kubectl", "-n", service.namespace, "get", "deployments,pods"),
        kubectl("patch", subject, "-p", JSON.stringify(patch)),
      ],
    };
  }
}

/** Whatever is not a certificate is left out. */
function certificatesIn(base64 = ""): X509Certificate[] {
  const blocks = Buffer.from(base64, "base64")
    .toString()
    .match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  return (blocks ?? []).flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

const endOf = ({ validTo }: X509Certificate): number => Date.parse(validTo);

/** Those that renew themselves do so with more than a fifth of their life left. */
function expiryOf(
  certificate: X509Certificate,
  now: number,
): { code: "CERT001" | "CERT002"; clause: string } | undefined {
  const end = endOf(certificate);
  if (end <= now) return { code: "CERT002", clause: `expired at ${formatTime(end)}` };
  if (end - now >= Math.min(30 * dayMs, (end - Date.parse(certificate.validFrom)) / 5)) return undefined;
  return {
    code: "CERT001",
    clause: `expires in under ${countOf(Math.ceil((end - now) / dayMs), "day")}, at ${formatTime(end)}`,
  };
}

const renewal = "Renew it with whatever issued it: cert-manager, the program itself, or an upgrade of its chart.";

function servingSecretOf({ container, deployment, flags }: Installation): string | undefined {
  const issued = flags.given.get("webhook-cert-secret")?.at(-1);
  const folder = flags.given.get("webhook-cert-dir")?.at(-1);
  const mount = container.volumeMounts?.find(
    ({ mountPath }) => mountPath === folder || mountPath.endsWith("/serving-certs"),
  );
  return (
    issued || deployment.spec?.template.spec?.volumes?.find(({ name }) => name === mount?.name)?.secret?.secretName
  );
}

async function* checkServing(
  context: CheckContext,
  installation: Installation,
  hooks: readonly Hooks[],
): CheckOutput<"certificates"> {
  const { kube } = context.session;
  const { ref, deployment } = installation;
  const name = servingSecretOf(installation);
  const secret = name ? await kube.get(kinds.secrets, { namespace: ref.namespace, name }) : undefined;
  const chain = certificatesIn(secret?.data?.["tls.crt"]);
  if (!name || !chain[0]) return;
  const subject = { kind: "Secret", namespace: ref.namespace, name };
  const expiry = expiryOf(chain[0], context.options.now);
  if (expiry) {
    const evidence = `The certificate that ${describeRef(ref)} serves ${expiry.clause}.`;
    yield { code: expiry.code, subject, evidence, fix: renewal, commands: [kubectl("describe", subject)] };
  }
  for (const { subject: configuration, service, webhooks } of hooks.filter(
    (one) => one.service?.namespace === ref.namespace,
  )) {
    const matchLabels = service && (await kube.get(kinds.services, service))?.spec?.selector;
    if (!matchLabels || !matchesSelector({ matchLabels }, deployment.spec?.template.metadata?.labels)) continue;
    const trusts = ({ clientConfig }: Webhook): boolean =>
      certificatesIn(clientConfig.caBundle).some((authority) =>
        chain.some((link) => link.fingerprint256 === authority.fingerprint256 || link.verify(authority.publicKey)),
      );
    const untrusting = webhooks.filter((webhook) => !trusts(webhook)).map((webhook) => webhook.name);
    if (untrusting.length > 0) yield distrust(configuration, untrusting, subject, secret?.data?.["ca.crt"]);
  }
}

function distrust(
  subject: FindingSubject,
  names: readonly string[],
  secret: FindingSubject,
  caBundle: string | undefined,
): Finding<"CERT003"> {
  const patch = JSON.stringify({ webhooks: names.map((name) => ({ name, clientConfig: { caBundle } })) });
  return {
    code: "CERT003",
    subject,
    evidence: `Nothing in the caBundle of ${listInWords(names, "or", 3)} signed the certificate in Secret ${keyOf(secret)}. This happens when a chart is rendered twice, and makes a new CA each time.`,
    fix: "Put the CA of that certificate in the caBundle.",
    commands: [caBundle ? kubectl("patch", subject, "-p", patch) : kubectl("edit", subject)],
  };
}

export async function* checkCertificates(context: CheckContext): CheckOutput<"certificates"> {
  const { kube, installations, installationsUnread } = context.session;
  const hooks = await readHooks(kube);
  for (const { subject, webhooks } of hooks) {
    for (const bundle of unique(webhooks.map(({ clientConfig }) => clientConfig.caBundle))) {
      const [last] = certificatesIn(bundle).sort((a, b) => endOf(b) - endOf(a));
      const expiry = last && expiryOf(last, context.options.now);
      if (!expiry) continue;
      const evidence = `The last certificate in its caBundle ${expiry.clause}. From then on the API server cannot call the webhook.`;
      yield { code: expiry.code, subject, evidence, fix: renewal, commands: [kubectl("describe", subject)] };
    }
  }
  if (installationsUnread) yield { unchecked: installationsUnread };
  for (const installation of installations.filter(({ isRunning }) => isRunning))
    yield* checkServing(context, installation, hooks);
}
