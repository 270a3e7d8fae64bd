import { awaitsNodeRules } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import type { AwsClients } from "../../aws/clients.ts";
import type { ControllerContext } from "../../runtime/controller.ts";
import { CertificateInventory } from "../cloud/certificate-inventory.ts";
import { FactStore } from "../cloud/facts.ts";
import { Inventory } from "../cloud/inventory.ts";
import { readDetails, readEssentials } from "../cloud/read-details.ts";
import { readStack } from "../cloud/read-stack.ts";
import { nextSequence } from "../cloud/suspending-cache.ts";
import type { ManagedKeys } from "../diff/managed-keys.ts";
import type { LiveBinding } from "../diff/step.ts";
import type { DesiredStack } from "../model/desired.ts";
import type { LiveStack } from "../model/live.ts";
import { parseStackKey, type StackId, stackKey } from "../model/stack-id.ts";
import { runSuspendable } from "../model/suspend.ts";
import type { Translation, TranslationInput } from "../model/translation.ts";
import { sourcesByName } from "../sources/index.ts";
import { BackendGroup } from "./backend-group.ts";
import type { Translated } from "./decide/snapshot.ts";
import { Definitions } from "./definitions.ts";
import { DeletionBurst } from "./deletion-burst.ts";
import type { BalancingDeps } from "./deps.ts";
import { StackRecordStore } from "./record-store.ts";
import { NamedSecrets } from "./secrets.ts";
import { StackStates } from "./state.ts";

const fixableInAws = ["ReferenceNotFound", "CertificateNotFound", "NoUsableSubnets", "QuotaExceeded", "FactUnreadable"];

/** All that is read about stacks, cached by one leader or one command. It writes nothing to AWS. */
export class StackReader {
  readonly deps: BalancingDeps;
  readonly inventory: Inventory;
  readonly certificates: CertificateInventory;
  readonly facts: FactStore;
  readonly secrets: NamedSecrets;
  readonly records: StackRecordStore;
  readonly backendGroup: BackendGroup;
  readonly deletions: DeletionBurst;
  readonly definitions: Definitions;
  readonly states = new StackStates();

  /** @param kube stores the stacks' records; a read-only client stores none */
  constructor(
    deps: BalancingDeps,
    kube: ControllerContext["kube"],
    onSecretChange: (stack: string) => void = () => {},
  ) {
    const { context, settings, vpcId } = deps;
    const needsAuthorities = settings.flag("allowed-certificate-authority-arns").length > 0;
    this.deps = deps;
    this.inventory = new Inventory({ cluster: settings.cluster, vpcId }, context.clock);
    const isIssuing = settings.gate("EnableCertificateManagement");
    this.certificates = new CertificateInventory({ cluster: settings.cluster, isIssuing }, context.clock);
    this.facts = new FactStore({
      ...{ aws: context.aws.reads, vpcId, needsAuthorities },
      isManaged: async ({ Type, CertificateArn = "" }) =>
        (Type === "IMPORTED" ? this.inventory.hasImports || this.certificates.isUsed : isIssuing) &&
        this.certificates.isManaged(context.aws.reads, CertificateArn),
    });
    this.secrets = new NamedSecrets(context.watches, settings.flag("required-secrets-label") ?? {}, onSecretChange);
    this.records = new StackRecordStore(
      { kube, namespace: context.namespace, owner: settings.flag("leader-election-id") },
      context.log,
    );
    this.backendGroup = new BackendGroup(settings, vpcId);
    this.definitions = new Definitions(deps.objects.caches.gateway, kube);
    this.deletions = new DeletionBurst(settings, context.clock);
  }

  /** Those that objects specify, that AWS holds, or that are recorded. */
  async stackKeys(aws: AwsClients): Promise<string[]> {
    await Promise.all([this.inventory.ready(aws), this.records.ready()]);
    const inAws = [...this.inventory.stacks(), ...this.certificates.stacks()];
    return [...new Set([...this.deps.objects.stackKeys(), ...inAws, ...this.records.keys()])].sort();
  }

  isCached(stack: StackId): boolean {
    const key = stackKey(stack);
    return this.states.get(key).live !== undefined || this.inventory.mayBeListed(key);
  }

  /** Undefined makes the next look at the stack read it again. */
  setLive(stack: StackId, live: LiveStack | undefined): void {
    // The diff's view of a stack also has its bindings, which are not cached here.
    const kept = live && {
      securityGroups: live.securityGroups,
      balancers: live.balancers,
      targetGroups: live.targetGroups,
      certificates: live.certificates,
    };
    this.states.update(stackKey(stack), { live: kept });
  }

  async live(stack: StackId, aws: AwsClients): Promise<LiveStack> {
    const cached = this.states.get(stackKey(stack)).live;
    if (cached) return cached;
    const live = await this.peek(stack, aws);
    this.setLive(stack, live);
    return live;
  }

  /** For a look at another's stack, which must not race with the reconcile that keeps its cache. */
  async peek(stack: StackId, aws: AwsClients): Promise<LiveStack> {
    const { settings, vpcId } = this.deps;
    const readsListenerTags = settings.gate("ListenerRulesTagging");
    const reading = { aws, inventory: this.inventory, cluster: settings.cluster, vpcId, readsListenerTags };
    return (
      this.states.get(stackKey(stack)).live ??
      readEssentials(aws, await readStack(reading, stack), sourcesByName[stack.source].readsTargetGroupAttributes)
    );
  }

  /** Adds what only `desired` makes worth reading. */
  async details(
    desired: DesiredStack,
    owned: ManagedKeys,
    aws: AwsClients,
    hasArrivals: boolean,
  ): Promise<{ live: LiveStack; failures: Error[] }> {
    const live = await this.live(desired.id, aws);
    const isReplacing = desired.balancers.some(({ resourceId, scheme, schemeIsStated }) =>
      live.balancers.some((old) => old.resourceId === resourceId && old.scheme !== scheme && schemeIsStated),
    );
    const readsWebAcls = (isReplacing || hasArrivals) && this.deps.settings.flag("enable-wafv2");
    const read = await readDetails(aws, live, desired, owned, readsWebAcls);
    this.setLive(desired.id, read.live);
    return read;
  }

  bindings(stack: StackId): LiveBinding[] {
    const found = this.deps.bindingsByStack.get(stackKey(stack));
    return found.map((binding) => {
      const { namespace, name, uid, labels, annotations, spec, isDeleting } = binding;
      return { namespace, name, uid, labels, annotations, spec, isDeleting, awaitsRules: awaitsNodeRules(binding) };
    });
  }

  /** Cached facts are used unless they make a member invalid, or decide where a new load balancer goes. */
  async translate(stack: StackId, input: Omit<TranslationInput, "facts">): Promise<Translated> {
    const startedAt = nextSequence();
    const secretsRead = new Set<string>();
    const now = (): number => this.deps.context.clock.now();
    let askedAws = false;
    const attempt = (values: number): Promise<Translation> => {
      const fromAws = this.facts.view(() => {
        askedAws = true;
        return { values, failures: startedAt };
      });
      const secret: TranslationInput["facts"]["secret"] = (namespace, name) => {
        secretsRead.add(keyOf({ namespace, name }));
        return this.secrets.read(stackKey(stack), namespace, name);
      };
      return runSuspendable(() => this.deps.objects.translate(stack, { ...input, facts: { ...fromAws, secret, now } }));
    };
    const lacksFact = ({ problems }: Translation): boolean => problems.some(({ code }) => fixableInAws.includes(code));
    let translation = await attempt(input.live.balancers.length === 0 ? startedAt : 0);
    if (askedAws && lacksFact(translation)) translation = await attempt(startedAt);
    if (input.rejected.size === 0) this.secrets.keepOnly(stackKey(stack), secretsRead);
    return { ...translation, awaitsAws: askedAws && lacksFact(translation) };
  }

  /** Whether any stack, but for the one with this key, may need the shared backend security group. */
  isBackendGroupNeeded(except?: string): boolean {
    const { objects } = this.deps;
    const isSpecified = (key: string): boolean => objects.candidates(parseStackKey(key)).some((one) => !one.isDeleting);
    return objects
      .stackKeys()
      .some((key) => key !== except && (this.states.get(key).needsBackendGroup ?? isSpecified(key)));
  }

  close(): void {
    this.secrets.stop();
    this.definitions.stop();
  }
}
