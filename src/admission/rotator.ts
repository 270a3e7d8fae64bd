import { readFile } from "node:fs/promises";
import {
  mutatingWebhookConfigurations,
  type Resource,
  secrets,
  validatingWebhookConfigurations,
} from "../api/resources.ts";
import type { MutatingWebhookConfiguration, Secret, ValidatingWebhookConfiguration } from "../api/wire.ts";
import { minutes, seconds } from "../common/clock.ts";
import { unique } from "../common/collections.ts";
import { messageOf, UserError } from "../common/errors.ts";
import { isConflict } from "../kube/errors.ts";
import { type Requeue, WorkQueue } from "../kube/queue.ts";
import type { ControllerContext } from "../runtime/controller.ts";
import type { CredentialSource, TlsCredentials } from "./certificate.ts";
import {
  bundleOf,
  identityOf,
  isNewerFormat,
  type Keyring,
  nextRotationStep,
  type RotationStep,
  readKeyring,
  secretDataOf,
} from "./keyring.ts";

interface RotatorOptions {
  /** It must exist, in Ballast's namespace. */
  readonly secret: string;
  /** The name of the mutating webhook configuration, and of the validating one if there is one. */
  readonly configuration: string;
  readonly validityMs: number;
  /** The path of the CA from which callers need a certificate. */
  readonly clientCa?: string;
}

type RotatorDeps = Pick<ControllerContext, "clock" | "log" | "kube" | "watches" | "namespace" | "signal">;
type Configuration = MutatingWebhookConfiguration | ValidatingWebhookConfiguration;
type Found = { readonly resource: Resource<Configuration>; readonly object: Configuration };

const kinds: readonly Resource<Configuration>[] = [mutatingWebhookConfigurations, validatingWebhookConfigurations];
const onlyKey = "certificate";
const mostSteps = 10;

/**
 * Makes and renews the webhooks' certificate, and has the API server trust it.
 * Every replica runs one, without a Lease, since each must serve at once. Writes are conditional, so one of them wins.
 */
export class CertificateRotator implements CredentialSource {
  readonly verifiesClients: boolean;
  readonly #context: RotatorDeps;
  readonly #options: RotatorOptions;
  readonly #queue: WorkQueue;
  #use: (keys: Omit<TlsCredentials, "ca">) => void = () => {};
  #keyring: Keyring = {};
  #trusted: { readonly bundle: string; readonly since: number } | undefined;
  #failure: string | undefined;
  #onAttempt = (): void => {};

  /** Declares its caches, which only wake it. */
  constructor(context: RotatorDeps, options: RotatorOptions) {
    const { clock, log, watches, namespace } = context;
    this.verifiesClients = options.clientCa !== undefined;
    this.#context = context;
    this.#options = options;
    this.#queue = new WorkQueue({
      name: onlyKey,
      workers: 1,
      clock,
      log,
      backoff: { baseMs: 250, maxMs: seconds(30) },
      handle: () => this.#attempt().finally(this.#onAttempt),
      onError: (_key, error) => this.#warn(messageOf(error)),
    });
    const versionOf = ({ metadata }: Secret | Configuration): string | undefined => metadata.resourceVersion;
    const caches = [
      watches.object(secrets, { namespace, name: options.secret }, versionOf),
      ...kinds.map((kind) => watches.object(kind, { name: options.configuration }, versionOf)),
    ];
    for (const cache of caches) cache.onChange(() => this.#queue.add(onlyKey));
  }

  /** Why there is no certificate to serve. */
  get obstacle(): string | undefined {
    return this.#keyring.current ? undefined : (this.#failure ?? "The webhook certificate has not been read yet.");
  }

  async follow(use: (credentials: TlsCredentials) => void): Promise<void> {
    const path = this.#options.clientCa;
    const unreadable = (error: unknown): never => {
      throw new UserError(`Cannot read --kube-ca-pem-filepath: ${messageOf(error)}. Correct the path.`);
    };
    const ca = path && (await readFile(path, "utf8").catch(unreadable));
    this.#use = (keys) => use({ ...keys, ca });
    const attempted = new Promise<void>((resolve) => {
      this.#onAttempt = resolve;
    });
    this.#queue.add(onlyKey);
    await Promise.race([attempted, this.#queue.run(this.#context.signal)]);
  }

  async #attempt(): Promise<Requeue> {
    for (let steps = 0; steps < mostSteps; steps++) {
      const again = await this.#step().catch((error: unknown) => {
        if (isConflict(error)) return undefined;
        throw error;
      });
      if (!again) continue;
      this.#failure = undefined;
      return again;
    }
    throw new Error(`something else keeps changing Secret ${this.#options.secret}, or the webhook configurations.`);
  }

  /** Undefined after a write, whose outcome is then read afresh. */
  async #step(): Promise<Requeue | undefined> {
    const { kube, clock, namespace } = this.#context;
    // In this order, so that a bundle made from an outdated Secret can never overwrite a later one.
    const configurations = await this.#readConfigurations();
    const secret = await kube.get(secrets, { namespace, name: this.#options.secret });
    if (!secret) throw new Error(`Secret ${namespace}/${this.#options.secret} does not exist. Create it, empty.`);
    const stored = readKeyring(secret.data ?? {});
    if (isNewerFormat(secret.data ?? {})) {
      this.#serve(stored);
      return { againInMs: minutes(60) };
    }
    if (!stored.current && this.#keyring.current) return this.#store(secret, this.#keyring, "restored");

    const hosts = hostsOf(configurations);
    if (hosts.length === 0 && !stored.current) {
      throw new Error(`MutatingWebhookConfiguration ${this.#options.configuration} does not exist yet.`);
    }
    if (stored.current) await this.#publish(configurations, bundleOf(stored)).finally(() => this.#serve(stored));
    const now = clock.now();
    const { validityMs } = this.#options;
    const step = nextRotationStep(stored, { now, validityMs, hosts, nextTrustedAt: this.#trusted?.since });
    // Timers stand still while a machine sleeps, and cannot be set months ahead.
    if (step.kind === "wait") return { againInMs: Math.min(step.untilMs - now, minutes(60)) };
    const names = hosts.length > 0 ? hosts : (stored.current?.hosts ?? []);
    return this.#store(
      secret,
      await this.#after(step, stored, names),
      step.kind === "issue" ? "issued" : "put into use",
    );
  }

  async #after(
    step: Exclude<RotationStep, { kind: "wait" }>,
    keyring: Keyring,
    hosts: readonly string[],
  ): Promise<Keyring> {
    if (step.kind === "promote") return { previous: keyring.current, current: keyring.next };
    // Most processes never issue one, and so never load the library.
    const { createServingCertificate } = await import("./issue.ts");
    const period = { now: this.#context.clock.now(), validityMs: this.#options.validityMs };
    const { certificate, key } = await createServingCertificate(hosts, period);
    const issued = identityOf(certificate, key);
    return step.as === "next" ? { ...keyring, next: issued } : { previous: keyring.current, current: issued };
  }

  async #readConfigurations(): Promise<Found[]> {
    const found: Found[] = [];
    for (const resource of kinds) {
      const object = await this.#context.kube.get(resource, { name: this.#options.configuration });
      if (object) found.push({ resource, object });
    }
    return found;
  }

  async #store(secret: Secret, keyring: Keyring, what: string): Promise<undefined> {
    await this.#context.kube.replace(secrets, { ...secret, data: secretDataOf(keyring) });
    this.#context.log.info({ secret: secret.metadata.name }, `a webhook certificate was ${what}`);
  }

  async #publish(configurations: readonly Found[], caBundle: string): Promise<void> {
    for (const { resource, object } of configurations) {
      if (object.webhooks?.every(({ clientConfig }) => clientConfig.caBundle === caBundle) ?? true) continue;
      this.#trusted = undefined;
      const webhooks = object.webhooks?.map(({ name }) => ({ name, clientConfig: { caBundle } }));
      const patch = { metadata: { resourceVersion: object.metadata.resourceVersion }, webhooks };
      await this.#context.kube.patch(resource, object.metadata, patch, { type: "strategic" });
    }
    if (this.#trusted?.bundle !== caBundle) this.#trusted = { bundle: caBundle, since: this.#context.clock.now() };
  }

  #serve(keyring: Keyring): void {
    const { current } = keyring;
    if (!current) return;
    if (current.certificate !== this.#keyring.current?.certificate) {
      this.#use({ cert: current.certificate, key: current.key });
    }
    this.#keyring = keyring;
  }

  #warn(cause: string): void {
    const failure = `Cannot keep the webhook certificate: ${cause}`;
    if (failure !== this.#failure && !this.#context.signal.aborted) this.#context.log.warn(failure);
    this.#failure = failure;
  }
}

function hostsOf(configurations: readonly Found[]): string[] {
  const callers = configurations.flatMap(
    ({ object }) => object.webhooks?.map(({ clientConfig }) => clientConfig) ?? [],
  );
  return unique(
    callers.map(({ service, url = "" }) =>
      service ? `${service.name}.${service.namespace}.svc` : new URL(url).hostname,
    ),
  );
}
