// A new load balancer takes minutes to serve, so its objects get an Event at each stage.

import { serviceKeyOf } from "../../api/binding.ts";
import type { ObjectRef } from "../../api/ref.ts";
import { minutes, sleep } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { describeBalancers } from "../cloud/describe.ts";
import type { Step } from "../diff/step.ts";
import type { HealthSignals } from "../model/health-signals.ts";
import { groupsOf } from "../model/routing.ts";
import { parseStackKey } from "../model/stack-id.ts";
import type { StackReader } from "./reader.ts";

interface NewBalancer {
  readonly stack: string;
  readonly name: string;
  readonly since: number;
  isActive: boolean;
}

/** By then a load balancer that does not serve has a Warning. */
const longestFollowMs = minutes(30);

/** It keeps nothing across a restart, so that a load balancer that serves is never announced again. */
export class ProgressReporter {
  readonly #reader: StackReader;
  readonly #leader: LeaderContext;
  readonly #health: HealthSignals;
  readonly #reread: (stack: string) => void;
  /** By ARN. */
  readonly #followed = new Map<string, NewBalancer>();
  readonly #stacksSeen = new Set<string>();

  constructor(reader: StackReader, leader: LeaderContext, health: HealthSignals, reread: (stack: string) => void) {
    this.#reader = reader;
    this.#leader = leader;
    this.#health = health;
    this.#reread = reread;
  }

  /** @param id of what the step has made */
  afterWrite(stack: string, { write }: Step, id: string): void {
    if (write.operation === "CreateLoadBalancer") {
      const { name, type, scheme } = write.input;
      this.#follow(stack, id, name);
      const message = `AWS is provisioning the ${scheme} ${type} load balancer ${name}, which usually takes two to four minutes.`;
      for (const object of this.#objectsOf(stack))
        this.#leader.reporter.note(object, "ProvisioningLoadBalancer", message);
    }
    if (write.operation === "DeleteLoadBalancer") this.#followed.delete(write.input.arn);
  }

  /** Takes up a load balancer that an earlier leader left provisioning. */
  afterReconcile(stack: string): void {
    const { live } = this.#reader.states.get(stack);
    if (this.#objectsOf(stack).length === 0) return void this.#stacksSeen.delete(stack);
    if (!live || this.#stacksSeen.has(stack) || this.#leader.dryRun) return;
    this.#stacksSeen.add(stack);
    for (const { arn, name, state } of live.balancers) if (state === "provisioning") this.#follow(stack, arn, name);
  }

  async run(): Promise<void> {
    const { context, settings } = this.#reader.deps;
    const { signal } = this.#leader;
    for (;;) {
      await sleep(context.clock, settings.flag("health-poll-interval"), signal);
      if (signal.aborted) return;
      await this.#announceActive().catch((error: unknown) =>
        context.log.debug({ error: messageOf(error) }, "cannot read the state of new load balancers"),
      );
      for (const [arn, balancer] of this.#followed) {
        const isDone = balancer.isActive && this.#announceHealthy(arn, balancer);
        if (isDone || context.clock.now() - balancer.since > longestFollowMs) this.#followed.delete(arn);
      }
    }
  }

  #follow(stack: string, arn: string, name: string): void {
    const since = this.#reader.deps.context.clock.now();
    if (!this.#followed.has(arn)) this.#followed.set(arn, { stack, name, since, isActive: false });
  }

  #objectsOf(stack: string): ObjectRef[] {
    const candidates = this.#reader.deps.objects.candidates(parseStackKey(stack));
    return candidates.filter(({ isDeleting }) => !isDeleting);
  }

  async #announceActive(): Promise<void> {
    const arns = [...this.#followed].flatMap(([arn, { isActive }]) => (isActive ? [] : [arn]));
    for (const { LoadBalancerArn = "", State } of await describeBalancers(
      this.#reader.deps.context.aws.backgroundReads,
      arns,
    )) {
      const balancer = this.#followed.get(LoadBalancerArn);
      if (!balancer || State?.Code === "provisioning") continue;
      if (State?.Code !== "active") {
        this.#followed.delete(LoadBalancerArn);
        this.#reread(balancer.stack);
        continue;
      }
      balancer.isActive = true;
      const cached = this.#reader.states.get(balancer.stack).live?.balancers;
      if (cached?.some(({ provisioningSince }) => provisioningSince !== undefined)) this.#reread(balancer.stack);
      for (const object of this.#objectsOf(balancer.stack))
        this.#leader.reporter.note(object, "LoadBalancerActive", `Load balancer ${balancer.name} is active.`);
    }
  }

  /** False while none of the target groups that it forwards to has a healthy target. */
  #announceHealthy(arn: string, { stack, name }: NewBalancer): boolean {
    const { states, deps } = this.#reader;
    const used = groupsOf(states.get(stack).live?.balancers.filter((one) => one.arn === arn) ?? []);
    const isServing = (group = ""): boolean => used.has(group) && this.#health.healthy.has(group);
    const binding = deps.bindingsByStack.get(stack).find(({ spec }) => isServing(spec.targetGroupARN));
    if (!binding) return false;
    for (const object of this.#objectsOf(stack))
      this.#leader.reporter.note(
        object,
        "FirstTargetHealthy",
        `Load balancer ${name} has its first healthy target, of Service ${serviceKeyOf(binding)}.`,
      );
    return true;
  }
}
