import { type Account, openAccount } from "./account.ts";
import { type NodeGroupServices, serveNodeGroups } from "./autoscaling/index.ts";
import { Iam } from "./iam/iam.ts";
import { autoScalingTouches } from "./iam/resources.ts";
import type { ProfileName, Timings } from "./profiles.ts";
import { restoreSnapshot, type SnapshotOptions, takeSnapshot } from "./snapshot.ts";
import { Notifier } from "./sqs/notifier.ts";
import { Sqs, sqsOperations, sqsService, sqsTouches } from "./sqs/sqs.ts";
import { Api } from "./wire/api.ts";
import type { Call } from "./wire/calls.ts";
import type { Faults } from "./wire/faults.ts";
import { listen } from "./wire/server.ts";
import { type Quotas, World, type WorldOptions } from "./world.ts";

export type { Account } from "./account.ts";
export type { Instance, NodeDescription, SecurityGroup, Subnet, Vpc } from "./ec2/state.ts";
export type { DeregisteredTarget } from "./elb/propagation.ts";
export type { Probe } from "./elb/registry.ts";
export type { Destination, Route, RouteRequest } from "./elb/route.ts";
export type { Listener, LoadBalancer, Rule, Target, TargetGroup } from "./elb/state.ts";
export type { ProfileName, Timings } from "./profiles.ts";
export type { Call } from "./wire/calls.ts";
export type { Effect, Fault } from "./wire/faults.ts";
export type { Quotas } from "./world.ts";

export interface SimulatedAwsOptions extends WorldOptions {
  /** On 127.0.0.1. Defaults to a free one. */
  readonly port?: number;
  /** How many recent calls `calls` holds at least. */
  readonly keepCalls?: number;
}

/** What an SDK client needs in order to talk to the simulation. */
export interface ClientConfig {
  readonly endpoint: string;
  readonly region: string;
  readonly maxAttempts: number;
  readonly credentials: { accessKeyId: string; secretAccessKey: string };
}

export interface SimulatedAws extends Account, NodeGroupServices {
  readonly endpoint: string;
  readonly region: string;
  readonly profile: ProfileName;
  readonly timings: Timings;
  readonly quotas: Quotas;
  readonly iam: Iam;
  readonly faults: Faults;
  readonly sqs: Sqs;
  /** Sends this queue AWS's notices of interruptions. */
  notifier(queueName: string): Notifier;
  readonly calls: readonly Call[];
  /** The calls that tried to change something, refused ones included. */
  writes(): Call[];
  onCall(listener: (call: Call) => void): () => void;
  /** A call that skips the wire, and nothing else. It gives the output, the refusal, or nothing for a lost reply. */
  readonly invoke: Api["invoke"];
  /** For a client that does not retry, acting under this access key. */
  clientConfig(accessKeyId?: string): ClientConfig;
  /** The account with this ID, opened if need be. Callers reach it by assuming one of its roles. */
  addAccount(accountId: string): Account;
  /** All resources as JSON, OIDC secrets included. Calls, faults, policies, timings and quotas are left out. */
  snapshot(options?: SnapshotOptions): string;
  restore(snapshot: string): void;
  /** Brings all state up to the clock. Every call does so too, and so does a short real interval. */
  tick(): void;
  close(): Promise<void>;
}

const tickEveryMs = 50;

export async function startSimulatedAws(options: SimulatedAwsOptions = {}): Promise<SimulatedAws> {
  const world = new World(options);
  const iam = new Iam(world);
  const api = new Api(world, iam, options.keepCalls ?? 100_000);
  const accounts = new Map<string, Account>();
  const addAccount = (accountId: string): Account => {
    const account = accounts.get(accountId) ?? openAccount(world, api, iam, accountId);
    accounts.set(accountId, account);
    return account;
  };
  const home = addAccount(world.accountId);
  const nodeGroups = serveNodeGroups(api, home.ec2, iam);
  iam.findTouchesWith("autoscaling", home.accountId, autoScalingTouches(nodeGroups.autoScaling));

  const sqs = new Sqs(world);
  api.register(sqsService(sqs), sqsOperations(sqs));
  iam.findTouchesWith("sqs", home.accountId, sqsTouches(sqs));

  const { endpoint, close } = await listen(api, options.port ?? 0);
  sqs.endpoint = endpoint;
  const ticker = setInterval(() => world.tick(), tickEveryMs).unref();
  const { region, profile, timings, quotas } = world;
  return {
    endpoint,
    region,
    ...home,
    ...nodeGroups,
    profile,
    timings,
    quotas,
    iam,
    faults: api.faults,
    sqs,
    notifier: (queueName) => new Notifier(sqs, nodeGroups.autoScaling, queueName),
    calls: api.log.calls,
    writes: () => api.log.calls.filter((call) => call.write),
    onCall: (listener) => api.log.onCall(listener),
    invoke: (call) => api.invoke(call),
    clientConfig: (accessKeyId = "someone-else") => ({
      endpoint,
      region,
      maxAttempts: 1,
      credentials: { accessKeyId, secretAccessKey: "simulated" },
    }),
    addAccount,
    snapshot: (how) => takeSnapshot(world, how),
    restore: (snapshot) => restoreSnapshot(world, snapshot, addAccount),
    tick: () => world.tick(),
    close: () => {
      clearInterval(ticker);
      return close();
    },
  };
}
