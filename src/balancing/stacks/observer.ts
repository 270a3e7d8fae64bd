import { awaitsNodeRules } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import type { AwsClients } from "../../aws/clients.ts";
import type { AwsError } from "../../aws/errors.ts";
import type { ControllerContext } from "../../runtime/controller.ts";
import { FactStore } from "../cloud/facts.ts";
import { Inventory } from "../cloud/inventory.ts";
import { moment } from "../cloud/lookups.ts";
import { readEssentials, readWanted } from "../cloud/read-details.ts";
import { readStack } from "../cloud/read-stack.ts";
import type { Owned } from "../diff/owned.ts";
import type { LiveBinding } from "../diff/step.ts";
import type { LiveStack } from "../model/live.ts";
import { parseStackKey, type StackId, stackKey } from "../model/stack-id.ts";
import { resolving } from "../model/suspend.ts";
import type { Translation, TranslationInput } from "../model/translation.ts";
import type { WantedStack } from "../model/wanted.ts";
import { sourcesByName } from "../sources/index.ts";
import { BackendGroup } from "./backend-group.ts";
import type { Translated } from "./decide/snapshot.ts";
import { DeletionBurst } from "./deletion-burst.ts";
import type { Surroundings } from "./deps.ts";
import { Memories } from "./memory.ts";
import { NamedSecrets } from "./secrets.ts";
import { StackStates } from "./state.ts";

const mendedInAws = ["ReferenceNotFound", "CertificateNotFound", "NoUsableSubnets", "QuotaExceeded", "FactUnreadable"];

/** All that is read about stacks, cached for one term or one command. It writes nothing to AWS. */
export class Observer {
  readonly around: Surroundings;
  readonly inventory: Inventory;
  readonly facts: FactStore;
  readonly secrets: NamedSecrets;
  readonly memories: Memories;
  readonly backendGroup: BackendGroup;
  readonly deletions: DeletionBurst;
  readonly states = new StackStates();

  /** @param kube stores memories; a read-only client stores none */
  constructor(
    around: Surroundings,
    kube: ControllerContext["kube"],
    onSecretChange: (stack: string) => void = () => {},
  ) {
    const { context, settings, vpcId } = around;
    const needsAuthorities = settings.flag("allowed-certificate-authority-arns").length > 0;
    this.around = around;
    this.inventory = new Inventory({ cluster: settings.cluster, vpcId }, context.clock);
    this.facts = new FactStore({ aws: context.aws.reads, vpcId, needsAuthorities });
    this.secrets = new NamedSecrets(context.watches, settings.flag("required-secrets-label") ?? {}, onSecretChange);
    this.memories = new Memories(
      { kube, namespace: context.namespace, owner: settings.flag("leader-election-id") },
      context.log,
    );
    this.backendGroup = new BackendGroup(settings, vpcId);
    this.deletions = new DeletionBurst(settings, context.clock);
  }

  /** Those that objects ask for, that AWS holds, or that are remembered. */
  async stackKeys(aws: AwsClients): Promise<string[]> {
    await Promise.all([this.inventory.ready(aws), this.memories.ready()]);
    return [
      ...new Set([...this.around.objects.stackKeys(), ...this.inventory.stacks(), ...this.memories.keys()]),
    ].sort();
  }

  isCached(stack: StackId): boolean {
    return this.states.get(stackKey(stack)).live !== undefined;
  }

  /** Undefined makes the next look at the stack read it again. */
  setLive(stack: StackId, live: LiveStack | undefined): void {
    // The diff's view of a stack also has its bindings, which are not cached here.
    const kept = live && {
      securityGroups: live.securityGroups,
      balancers: live.balancers,
      targetGroups: live.targetGroups,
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

  /** For a look at another's stack, which must not race with the pass that keeps its cache. */
  async peek(stack: StackId, aws: AwsClients): Promise<LiveStack> {
    const { settings, vpcId } = this.around;
    const readsListenerTags = settings.gate("ListenerRulesTagging");
    const reading = { aws, inventory: this.inventory, cluster: settings.cluster, vpcId, readsListenerTags };
    return (
      this.states.get(stackKey(stack)).live ??
      readEssentials(aws, await readStack(reading, stack), sourcesByName[stack.source].readsTargetGroupAttributes)
    );
  }

  /** Adds what only `wanted` makes worth reading. */
  async details(
    wanted: WantedStack,
    owned: Owned,
    aws: AwsClients,
    hasArrivals: boolean,
  ): Promise<{ live: LiveStack; failures: AwsError[] }> {
    const live = await this.live(wanted.id, aws);
    const isReplacing = wanted.balancers.some(({ resourceId, scheme, schemeIsStated }) =>
      live.balancers.some((old) => old.resourceId === resourceId && old.scheme !== scheme && schemeIsStated),
    );
    const readsWebAcls = (isReplacing || hasArrivals) && this.around.settings.flag("enable-wafv2");
    const read = await readWanted(aws, live, wanted, owned, readsWebAcls);
    this.setLive(wanted.id, read.live);
    return read;
  }

  bindings(stack: StackId): LiveBinding[] {
    const found = this.around.bindingsByStack.get(stackKey(stack));
    return found.map((binding) => {
      const { namespace, name, uid, spec, isDeleting } = binding;
      return { namespace, name, uid, spec, isDeleting, awaitsRules: awaitsNodeRules(binding) };
    });
  }

  /** Cached facts do until they break a member, or decide where a new load balancer goes. */
  async translate(stack: StackId, input: Omit<TranslationInput, "facts">): Promise<Translated> {
    const startedAt = moment();
    const secretsRead = new Set<string>();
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
      return resolving(() => this.around.objects.translate(stack, { ...input, facts: { ...fromAws, secret } }));
    };
    const lacksFact = ({ problems }: Translation): boolean => problems.some(({ code }) => mendedInAws.includes(code));
    let translation = await attempt(input.live.balancers.length === 0 ? startedAt : 0);
    if (askedAws && lacksFact(translation)) translation = await attempt(startedAt);
    if (input.refused.size === 0) this.secrets.keepOnly(stackKey(stack), secretsRead);
    return { ...translation, awaitsAws: askedAws && lacksFact(translation) };
  }

  /** Whether any stack, but for the one with this key, may need the shared backend security group. */
  isBackendGroupNeeded(except?: string): boolean {
    const { objects } = this.around;
    const isSpecified = (key: string): boolean => objects.candidates(parseStackKey(key)).some((one) => !one.isDeleting);
    return objects
      .stackKeys()
      .some((key) => key !== except && (this.states.get(key).needsBackendGroup ?? isSpecified(key)));
  }

  close(): void {
    this.secrets.stop();
  }
}
