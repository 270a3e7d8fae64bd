import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { profiles } from "../profiles.ts";
import type { World } from "../world.ts";
import { type Call, CallLog, isWrite, maskSecrets } from "./calls.ts";
import { Consistency } from "./consistency.ts";
import { AwsError } from "./errors.ts";
import { type Effect, Faults, longestLag } from "./faults.ts";
import { History } from "./history.ts";
import { Pager } from "./paging.ts";
import * as protocols from "./protocols.ts";
import type { Caller, Handlers, Request, Service } from "./service.ts";
import { type Fields, isFields, missingMember, type OperationShape, operationShape } from "./shape.ts";
import { TokenBucket } from "./token-bucket.ts";

/** Knows callers, and what they may do. */
export interface Authorizer {
  identify(accessKeyId: string): Caller;
  /** Throws the service's own denial. */
  authorize(caller: Caller, service: Service, operation: string, input: Fields): void;
}

interface Operation {
  readonly shape: OperationShape;
  /** By account. */
  readonly handlers: Map<string, (input: Fields, request: Request) => unknown>;
}

interface Attempt extends protocols.Exchange {
  readonly caller: Caller;
  readonly call: Call;
  readonly input: Fields;
  readonly effects: readonly Effect[];
}

interface Arrival {
  readonly exchange: protocols.Exchange;
  readonly decoded: Fields | AwsError;
  readonly accessKeyId: string;
  readonly userAgent: string;
}

/** The form in which an answer travels. */
interface Carrier<Reply> {
  encodeOutput(exchange: protocols.Exchange, shape: OperationShape, output: Fields): Reply;
  encodeError(exchange: protocols.Exchange, error: AwsError): Reply;
}

const byHand: Carrier<Fields | AwsError> = {
  encodeOutput: (_exchange, _shape, output) => structuredClone(output),
  encodeError: (_exchange, error) => error,
};

interface DirectCall {
  /** The IAM prefix, as in `autoscaling`. */
  readonly service: string;
  readonly operation: string;
  readonly input: Fields;
  readonly accessKeyId: string;
}

/** Takes a call from the wire to its handler, through faults, IAM and the record. */
export class Api {
  readonly faults: Faults;
  readonly log: CallLog;
  readonly #world: World;
  readonly #authorizer: Authorizer;
  readonly #history: History;
  readonly #consistency: Consistency;
  /** By account and rate limit. */
  readonly #buckets = new Map<string, TokenBucket>();
  readonly #services = new Map<Service, Map<string, Operation>>();
  readonly #pager = new Pager();
  #sequence = 0;

  constructor(world: World, authorizer: Authorizer, keepCalls: number) {
    this.#world = world;
    this.#authorizer = authorizer;
    this.#history = new History(world);
    this.#consistency = new Consistency(world);
    this.faults = new Faults();
    this.log = new CallLog(keepCalls);
  }

  /** Adds operations to a service. Handlers are synchronous, so each call is atomic. */
  register<Client>(service: Service, handlers: Handlers<Client>, accountId = this.#world.accountId): void {
    const operations = this.#services.get(service) ?? new Map<string, Operation>();
    this.#services.set(service, operations);
    for (const [name, handler] of Object.entries(handlers)) {
      const shape = operationShape(service.sdk, name);
      if (!shape || typeof handler !== "function") throw new Error(`${service.name} has no operation ${name}`);
      const operation = operations.get(name) ?? { shape, handlers: new Map() };
      operations.set(name, operation);
      // The input was decoded by this operation's schema, which is what the handler's type was generated from.
      operation.handlers.set(accountId, (input, request) => handler(input, request));
    }
  }

  /** The reply to send, or nothing if the connection is to be cut. */
  answer(http: protocols.HttpRequest, userAgent: string): Promise<protocols.HttpReply | undefined> {
    const [, accessKeyId = "", signedFor = "unknown"] =
      /Credential=([^/]*)\/[^/]*\/[^/]*\/([^/]*)/.exec(http.authorization) ?? [];
    const exchange = { ...this.#route(http, signedFor), requestId: randomUUID() };
    return this.#attend({ exchange, decoded: this.#decode(exchange, http), accessKeyId, userAgent }, protocols);
  }

  /** As `answer`, but without the wire. */
  invoke({ service: name, operation, input, accessKeyId }: DirectCall): Promise<Fields | AwsError | undefined> {
    const service = [...this.#services.keys()].find((each) => each.name === name);
    if (!service) throw new Error(`No service is named ${name}`);
    const exchange = { service, operation, requestId: randomUUID() };
    return this.#attend({ exchange, decoded: input, accessKeyId, userAgent: "" }, byHand);
  }

  async #attend<Reply>(arrival: Arrival, carrier: Carrier<Reply>): Promise<Reply | undefined> {
    const { exchange, decoded, accessKeyId, userAgent } = arrival;
    const { service, operation, requestId } = exchange;
    const input = decoded instanceof AwsError ? {} : decoded;
    const call: Call = {
      sequence: ++this.#sequence,
      time: this.#world.now(),
      service: service.name,
      operation,
      input: maskSecrets(input),
      write: isWrite(operation),
      accessKeyId,
      requestId,
      userAgent,
    };
    const effects = this.faults.draw(call);
    const { latencyMs, latencyMsOf } = this.#world.timings;
    const oneWayMs = (latencyMsOf[operation] ?? latencyMs) / 2;
    if (oneWayMs > 0) await this.#world.sleep(oneWayMs);
    const hooks = effects.filter((effect) => typeof effect === "object");
    for (const effect of hooks) {
      if ("delayMs" in effect) await sleep(effect.delayMs, undefined, { ref: false });
      if ("before" in effect) await effect.before(call);
    }
    if (service.linger && effects.length === 0) await service.linger(operation, input);
    const attempt = { ...exchange, caller: this.#authorizer.identify(accessKeyId), call, input, effects };
    const reply = decoded instanceof AwsError ? refusal(attempt, decoded, carrier) : this.#carryOut(attempt, carrier);
    if (effects.includes("lost-reply")) call.replyLost = true;
    this.log.record(call);
    for (const effect of hooks) if ("after" in effect) await effect.after(call);
    if (oneWayMs > 0) await this.#world.sleep(oneWayMs);
    return call.replyLost ? undefined : reply;
  }

  #route(http: protocols.HttpRequest, signedFor: string): { service: Service; operation: string } {
    const [prefix, targeted] = http.target?.split(".") ?? [];
    const version = prefix ?? http.form.get("Version");
    const named = targeted ?? http.form.get("Action");
    for (const [service, operations] of this.#services) {
      if (named && service.version === version) return { service, operation: named };
      if (named || !service.protocol.startsWith("rest-") || service.name !== signedFor) continue;
      const route = [...operations].find(([, { shape }]) => protocols.matchRoute(shape, http));
      if (route) return { service, operation: route[0] };
    }
    const protocol = targeted ? "json-1.1" : named ? "query" : "rest-json";
    return {
      service: { name: signedFor, protocol, sdk: {} },
      operation: named ?? `${http.method} ${http.url.pathname}`,
    };
  }

  #decode(exchange: protocols.Exchange, http: protocols.HttpRequest): Fields | AwsError {
    const shape = this.#services.get(exchange.service)?.get(exchange.operation)?.shape;
    if (!shape) return protocols.unknownOperation(exchange);
    try {
      return protocols.decodeInput(exchange.service, shape, http);
    } catch (error) {
      return asAwsError(exchange.service, error);
    }
  }

  #carryOut<Reply>(attempt: Attempt, carrier: Carrier<Reply>): Reply {
    const { service, operation, caller, call, input, effects } = attempt;
    try {
      const found = this.#services.get(service)?.get(operation);
      const handler = found?.handlers.get(caller.accountId);
      if (!found || !handler) throw protocols.unknownOperation(attempt);
      throwInjected(attempt);
      if (!this.#takeToken(attempt)) throw protocols.throttled(service);
      this.#world.tick();
      const missing = missingMember(found.shape.input, input);
      if (missing) throw protocols.missingParameter(service, missing);
      this.#authorizer.authorize(caller, service, operation, input);
      if (service.protocol === "ec2" && input.DryRun === true) {
        throw new AwsError("DryRunOperation", "Request would have succeeded, but DryRun flag is set.", 412);
      }
      this.#consistency.checkInput(call);
      if (call.write) this.#history.beforeWrite(Math.max(this.faults.longestLagMs, this.#world.timings.readLagMs));
      const lagMs = call.write ? 0 : Math.max(longestLag(effects), this.#consistency.lagOf(call));
      const result = this.#history.asOf(lagMs, () => handler(input, this.#request(attempt)));
      const output = isFields(result) ? result : {};
      this.#consistency.noteOutput(call, output);
      return carrier.encodeOutput(attempt, found.shape, output);
    } catch (error) {
      return refusal(attempt, asAwsError(service, error), carrier);
    }
  }

  #takeToken({ caller, service, operation }: Attempt): boolean {
    const limit = profiles[this.#world.profile].rateLimits.find(
      (one) => one.service === service.name && one.operations.test(operation),
    );
    if (!limit) return true;
    const key = `${caller.accountId} ${limit.service} ${limit.operations}`;
    const bucket = this.#buckets.get(key) ?? new TokenBucket(limit);
    this.#buckets.set(key, bucket);
    return bucket.take(this.#world.now());
  }

  #request({ caller, service, effects }: Attempt): Request {
    return {
      caller,
      page: (items, paging) => {
        const size = Math.min(paging.size, this.#world.quotas.pageSize);
        const page = this.#pager.cut(items, { ...paging, size }, effects.includes("empty-page"));
        if (!page) throw protocols.invalid(service, "The pagination token is not valid");
        return page;
      },
    };
  }
}

function throwInjected({ effects, service, caller, operation }: Attempt): void {
  for (const effect of effects) {
    if (effect === "throttle") throw protocols.throttled(service);
    if (effect === "deny") throw protocols.denied(service, caller, protocols.actionOf(service, operation));
    if (effect === "internal-error") throw protocols.internalError(service, "An internal error has occurred");
    if (typeof effect === "object" && "error" in effect) {
      throw new AwsError(effect.error, effect.message ?? `Injected ${effect.error}`, effect.status);
    }
  }
}

function asAwsError(service: Service, error: unknown): AwsError {
  if (error instanceof AwsError) return error;
  return protocols.internalError(service, `The simulation failed: ${error instanceof Error ? error.stack : error}`);
}

function refusal<Reply>(attempt: Attempt, error: AwsError, carrier: Carrier<Reply>): Reply {
  attempt.call.error = error.code;
  attempt.call.errorMessage = error.message;
  return carrier.encodeError(attempt, error);
}
