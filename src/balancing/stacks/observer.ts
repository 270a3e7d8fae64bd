import { awaitsNodeRules, type Binding } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import type { AwsClients } from "../../aws/clients.ts";
import type { AwsError } from "../../aws/errors.ts";
import type { Cache, Index } from "../../kube/watches.ts";
import type { ControllerContext } from "../../runtime/controller.ts";
import { FactStore } from "../cloud/facts.ts";
import { Inventory } from "../cloud/inventory.ts";
import { moment, resolving } from "../cloud/lookups.ts";
import { readEssentials, readWanted } from "../cloud/read-details.ts";
import { readStack } from "../cloud/read-stack.ts";
import type { Owned } from "../diff/owned.ts";
import type { LiveBinding } from "../diff/step.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { LiveStack } from "../model/live.ts";
import { type StackId, stackKey, stackOfLabels } from "../model/stack-id.ts";
import type { Translation, TranslationInput } from "../model/translation.ts";
import type { WantedStack } from "../model/wanted.ts";
import { BackendGroup } from "./backend-group.ts";
import { Memories } from "./memory.ts";
import type { StackObjects } from "./objects.ts";
import { NamedSecrets } from "./secrets.ts";

/** What every replica knows of the cluster's load balancers, leading or not. */
export interface Surroundings {
  readonly context: ControllerContext;
  readonly settings: BalancingSettings;
  readonly vpcId: string;
  readonly objects: StackObjects;
  readonly bindings: Cache<Binding>;
  readonly bindingsByStack: Index<Binding>;
}

export function indexByStack(bindings: Cache<Binding>): Index<Binding> {
  return bindings.index(({ labels }) => {
    const stack = stackOfLabels(labels);
    return stack ? [stackKey(stack)] : [];
  });
}

const mendedInAws = ["ReferenceNotFound", "CertificateNotFound", "NoUsableSubnets", "QuotaExceeded", "FactUnreadable"];

export interface Translated extends Translation {
  /** A member is broken, and may mend with no edit, by a change in AWS. */
  readonly awaitsAws: boolean;
}

/** All that is read about stacks, cached for one term or one command. It writes nothing to AWS. */
export class Observer {
  readonly around: Surroundings;
  readonly inventory: Inventory;
  readonly facts: FactStore;
  readonly secrets: NamedSecrets;
  readonly memories: Memories;
  readonly backendGroup: BackendGroup;
  readonly #live = new Map<string, LiveStack>();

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
  }

  /** Those that objects ask for, that AWS holds, or that are remembered. */
  async stackKeys(aws: AwsClients): Promise<string[]> {
    await Promise.all([this.inventory.ready(aws), this.memories.ready()]);
    return [
      ...new Set([...this.around.objects.stackKeys(), ...this.inventory.stacks(), ...this.memories.keys()]),
    ].sort();
  }

  isCached(stack: StackId): boolean {
    return this.#live.has(stackKey(stack));
  }

  /** Undefined makes the next look at the stack read it again. */
  setLive(stack: StackId, live: LiveStack | undefined): void {
    if (!live) this.#live.delete(stackKey(stack));
    else
      this.#live.set(stackKey(stack), {
        securityGroups: live.securityGroups,
        balancers: live.balancers,
        targetGroups: live.targetGroups,
      });
  }

  async live(stack: StackId, aws: AwsClients): Promise<LiveStack> {
    const cached = this.#live.get(stackKey(stack));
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
    return this.#live.get(stackKey(stack)) ?? readEssentials(aws, stack, await readStack(reading, stack));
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

  close(): void {
    this.secrets.stop();
  }
}
