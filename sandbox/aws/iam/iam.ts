import type { Authorizer } from "../wire/api.ts";
import { refuse } from "../wire/errors.ts";
import { actionOf, denied } from "../wire/protocols.ts";
import type { Caller, Service } from "../wire/service.ts";
import type { Fields } from "../wire/shape.ts";
import type { World } from "../world.ts";
import { type Access, allows, type Policy, parsePolicy } from "./policy.ts";
import type { Touch, TouchFinder } from "./resources.ts";

interface RoleOptions {
  /** Defaults to the first account. Another must have been added. */
  readonly accountId?: string;
  readonly name: string;
  /** Whoever assumes the role must give it. */
  readonly externalId?: string;
  /** A policy document. Without one, the role may do anything. */
  readonly policy?: unknown;
}

export interface Role {
  arn: string;
  accountId: string;
  name: string;
  externalId?: string;
  policy?: Policy;
}

interface Session {
  readonly caller: Caller;
  readonly role: Role;
  readonly expiresAt: number;
}

/** Callers, roles and policies. Any access key is a user of the first account, and may do anything until given a policy. */
export class Iam implements Authorizer {
  state = new Map<string, Role>();
  readonly #world: World;
  readonly #policies = new Map<string, Policy>();
  readonly #sessions = new Map<string, Session>();
  readonly #finders = new Map<string, TouchFinder>();

  constructor(world: World) {
    this.#world = world;
    world.stores.set("iam", this);
  }

  get roles(): Map<string, Role> {
    return this.state;
  }

  /** `undefined` lifts the key's policy. */
  setPolicy(accessKeyId: string, document: unknown): void {
    if (document === undefined) this.#policies.delete(accessKeyId);
    else this.#policies.set(accessKeyId, parsePolicy(document));
  }

  addRole({ accountId = this.#world.accountId, name, externalId, policy }: RoleOptions): Role {
    const arn = `arn:${this.#world.partition}:iam::${accountId}:role/${name}`;
    const role = { arn, accountId, name, externalId, policy: policy === undefined ? undefined : parsePolicy(policy) };
    this.roles.set(arn, role);
    return role;
  }

  startSession(role: Role, sessionName: string, seconds: number): Session {
    const { accountId, name } = role;
    const accessKeyId = `ASIA${`${this.#sessions.size + 1}`.padStart(16, "0")}`;
    const arn = `arn:${this.#world.partition}:sts::${accountId}:assumed-role/${name}/${sessionName}`;
    const session = { caller: { accessKeyId, accountId, arn }, role, expiresAt: this.#world.now() + seconds * 1000 };
    this.#sessions.set(accessKeyId, session);
    return session;
  }

  /** Tells which resources a service's calls touch in an account. Without it, policies see the resource `*`. */
  findTouchesWith(serviceName: string, accountId: string, finder: TouchFinder): void {
    this.#finders.set(`${accountId}/${serviceName}`, finder);
  }

  identify(accessKeyId: string): Caller {
    const { accountId } = this.#world;
    const user = { accessKeyId, accountId, arn: `arn:${this.#world.partition}:iam::${accountId}:user/${accessKeyId}` };
    return this.#sessions.get(accessKeyId)?.caller ?? user;
  }

  authorize(caller: Caller, service: Service, operation: string, input: Fields): void {
    const session = this.#sessions.get(caller.accessKeyId);
    if (session && session.expiresAt <= this.#world.now()) {
      refuse("ExpiredToken", "The security token included in the request is expired", 403);
    }
    const policy = session ? session.role.policy : this.#policies.get(caller.accessKeyId);
    if (!policy || operation === "GetCallerIdentity") return;
    const touches = this.#finders.get(`${caller.accountId}/${service.name}`)?.(operation, input) ?? [];
    for (const touch of touches.length > 0 ? touches : [{ arn: "*" }]) {
      const access = this.#accessOf(service, operation, touch);
      if (!allows(policy, access)) throw denied(service, caller, access.action, access.resource);
    }
  }

  #accessOf(service: Service, operation: string, touch: Touch): Access {
    const { resourceTags = {}, requestTags = {}, tagKeys = [], createAction, conditionKeys = {} } = touch;
    const context = new Map<string, readonly string[]>();
    const put = (key: string, ...values: string[]): unknown => context.set(key.toLowerCase(), values);
    put("aws:RequestedRegion", this.#world.region);
    put("aws:TagKeys", ...Object.keys(requestTags), ...tagKeys);
    for (const [key, values] of Object.entries(conditionKeys)) put(`${service.name}:${key}`, ...values);
    if (createAction) put(`${service.name}:CreateAction`, createAction);
    for (const [key, value] of Object.entries(requestTags)) put(`aws:RequestTag/${key}`, value);
    for (const [key, value] of Object.entries(resourceTags)) {
      for (const prefix of ["aws", service.name]) put(`${prefix}:ResourceTag/${key}`, value);
    }
    return { action: touch.action ?? actionOf(service, operation), resource: touch.arn, context };
  }
}
