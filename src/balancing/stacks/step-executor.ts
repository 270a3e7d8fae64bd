import { bindingFinalizer, targetGroupBindings } from "../../api/binding.ts";
import { type ObjectRef, refOf } from "../../api/ref.ts";
import { type AwsError, explainFailure, isAwsError } from "../../aws/errors.ts";
import { type Cause, type Change, describeChange } from "../../changes/change.ts";
import { messageOf } from "../../common/errors.ts";
import { KeyedMutex } from "../../common/keyed-mutex.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { balancerNamed, describeTags } from "../cloud/describe.ts";
import { NotVisibleYet } from "../cloud/read-stack.ts";
import { RecentWrites, WriteLagging } from "../cloud/write-lag.ts";
import { type AwsOperation, isCreation, send } from "../cloud/writes.ts";
import type { CreateResult, Operation, Step, Write, Writes } from "../diff/step.ts";
import { allowDowntimeAnnotation } from "../model/objects.ts";
import { ProblemError } from "../model/problem-error.ts";
import { clusterTag, describeStack, stackKey, stackOfTags, type Tags } from "../model/stack-id.ts";
import type { StepRunner } from "./decide/converge.ts";
import type { StackReader } from "./reader.ts";

/** A name that a stack needs belongs to someone else's resource. */
export function nameTaken(resource: string, cluster: string, tags: Tags, isNameGenerated = false): ProblemError {
  const stack = stackOfTags(cluster, tags);
  const elsewhere = tags[clusterTag] ? `cluster ${tags[clusterTag]}` : "someone else";
  return new ProblemError(
    "NameTaken",
    `There is a ${resource} already, and it belongs to ${stack ? describeStack(stack) : elsewhere}. It is left alone.`,
    isNameGenerated
      ? "If it is this object's, put back its ownership tags. Otherwise delete it, or create this object again, which gives the target group another name."
      : `Choose another name, or delete that one. If this object is moving from it, annotate it with ${allowDowntimeAnnotation}=true.`,
  );
}

/** Unlike other denials it is the fault of one member, who is the first to need a policy that others do without. */
function certificateDenied(change: Change, error: AwsError): ProblemError {
  const { evidence, remedy } = explainFailure(error);
  return new ProblemError("FailedDeployModel", `Could not ${change.action} ${change.resource}: ${evidence}`, remedy);
}

export function changeOf(
  { action, write, resource, differences, owner }: Step,
  cause: Cause,
  subject: ObjectRef,
): Change {
  return { action, operation: write.operation, resource, differences, cause, subject: refOf(owner ?? subject) };
}

/** It fails if another binding has taken the name since this one was read. */
function replacementOf({ uid, spec }: Writes["ReplaceBinding"]): object[] {
  const precondition = uid ? [{ op: "test", path: "/metadata/uid", value: uid }] : [];
  return [...precondition, { op: "replace", path: "/spec", value: spec }];
}

interface WriteAttribution {
  /** The stack's key. Empty for what all stacks share. */
  readonly stack: string;
  readonly cause: Cause;
  /** For steps that have no owner. */
  readonly subject: ObjectRef;
}

/** Carries out steps, and keeps the inventory up with them. */
export class StepExecutor {
  readonly #reader: StackReader;
  readonly #leader: LeaderContext;
  /** AWS answers a create with an existing load balancer of that name, so two stacks must not race for one. */
  readonly #namesInFlight = new KeyedMutex<string>();

  readonly #recent: RecentWrites;

  readonly #afterWrite: (stack: string, step: Step, id: string) => void;

  constructor(
    reader: StackReader,
    leader: LeaderContext,
    afterWrite = (_stack: string, _step: Step, _id: string): void => {},
  ) {
    this.#afterWrite = afterWrite;
    this.#recent = new RecentWrites(reader.deps.context.clock);
    this.#reader = reader;
    this.#leader = leader;
  }

  async perform(step: Step, attribution: WriteAttribution): Promise<CreateResult> {
    const change = changeOf(step, attribution.cause, attribution.subject);
    const made = await this.#write(step.write, change, attribution.stack);
    if (step.announce) this.#leader.reporter.note(change.subject, step.announce.reason, step.announce.message);
    this.#afterWrite(attribution.stack, step, made.id);
    return made;
  }

  runner(attribution: WriteAttribution): StepRunner {
    return {
      perform: (step) => this.perform(step, attribution),
      fallback: ({ step, error }) => (isAwsError(error) ? step.ifRefused?.[error.kind] : undefined),
    };
  }

  async #write(write: Write, change: Change, stack: string): Promise<CreateResult> {
    switch (write.operation) {
      case "CreateBinding":
      case "ReplaceBinding":
      case "RelabelBinding":
      case "DeleteBinding":
        await this.#writeBinding(write);
        this.#reader.deps.context.log.info(
          { binding: change },
          `${describeChange(change)} because ${change.cause.detail}`,
        );
        return { id: "" };
      case "CreateLoadBalancer":
        return this.#namesInFlight.run(write.input.name, async () => {
          const namesake = (await balancerNamed(this.#reader.deps.context.aws.reads, write.input.name))
            ?.LoadBalancerArn;
          if (namesake) await this.#checkOwner(namesake, change, stack);
          if (namesake) throw new NotVisibleYet(`The stack was read without its ${change.resource}.`);
          return this.#writeAws(write, change, stack);
        });
      default:
        return this.#writeAws(write, change, stack);
    }
  }

  async #writeAws(write: Write<AwsOperation>, change: Change, stack: string): Promise<CreateResult> {
    const { inventory, certificates, deps } = this.#reader;
    const [vpcId, mayWeigh] = [deps.vpcId, deps.settings.gate("WeightedTargetGroups")];
    const made = await this.#leader.executor
      .apply(change, (aws) => send(write, { aws, vpcId, mayWeigh }))
      .catch((error: unknown) => {
        const mayExist = !isAwsError(error) || error.kind === "unavailable" || error.code.includes("Duplicate");
        const isOfCertificate = /^(Import|Request)Certificate$/.test(write.operation);
        if (isOfCertificate && mayExist) certificates.unanswered(stack);
        else if (isCreation(write) && mayExist) inventory.doubt();
        if (isOfCertificate && isAwsError(error) && error.kind === "denied") throw certificateDenied(change, error);
        throw this.#recent.explains(stack, write, error) ? new WriteLagging(messageOf(error)) : error;
      });
    this.#recent.note(stack, write, made.id);
    switch (write.operation) {
      case "CreateLoadBalancer":
      case "CreateTargetGroup":
        inventory.made(made.id, stack);
        await this.#checkOwner(made.id, change, stack);
        break;
      case "CreateSecurityGroup":
        if (stackOfTags(deps.settings.cluster, write.input.tags)) inventory.made(made.id, stack);
        break;
      case "DeleteLoadBalancer":
      case "DeleteTargetGroup":
        inventory.forget(write.input.arn);
        break;
      case "ImportCertificate":
      case "RequestCertificate":
        if (write.input.tags) certificates.made(made.id, write.input.tags);
        break;
      case "DeleteCertificate":
        certificates.deleted(write.input.arn);
        break;
      case "DeleteSecurityGroup":
        inventory.forget(write.input.id);
        break;
    }
    return made;
  }

  /** A resource that reads do not show yet is new, and so is ours. */
  async #checkOwner(arn: string, { resource }: Change, stack: string): Promise<void> {
    const { inventory, deps } = this.#reader;
    const tags = (await describeTags(deps.context.aws.reads, [arn])).get(arn);
    if (!tags) return;
    const owner = stackOfTags(deps.settings.cluster, tags);
    const isOurs = owner && stackKey(owner) === stack;
    if (!isOurs || !inventory.mayBeInvisible(arn)) inventory.seen(arn, tags);
    if (!isOurs) throw nameTaken(resource, deps.settings.cluster, tags, arn.includes(":targetgroup/"));
  }

  async #writeBinding(write: Write<Extract<Operation, `${string}Binding`>>): Promise<void> {
    const { kube } = this.#leader;
    const { namespace, name, spec } = write.input;
    if (write.operation === "DeleteBinding") {
      await kube.delete(targetGroupBindings, { namespace, name }, { uid: write.input.uid });
      return;
    }
    const { labels, annotations } = write.input;
    const { metadata } = await (write.operation === "CreateBinding"
      ? kube.create(targetGroupBindings, {
          metadata: { namespace, name, labels, annotations, finalizers: [bindingFinalizer] },
          spec,
        })
      : write.operation === "RelabelBinding"
        ? kube.patch(targetGroupBindings, write.input, { metadata: { uid: write.input.uid, ...write.input.patch } })
        : kube.patch(targetGroupBindings, { namespace, name }, replacementOf(write.input), { type: "json" }));
    await this.#reader.deps.bindings.seen(metadata.resourceVersion);
  }
}
