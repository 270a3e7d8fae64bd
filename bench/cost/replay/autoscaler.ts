import { Registry } from "prom-client";
import type { SimulatedAws } from "../../../sandbox/aws/index.ts";
import type { Fields } from "../../../sandbox/aws/wire/shape.ts";
import type { AwsClients } from "../../../src/aws/clients.ts";
import { type Aws, connectAws } from "../../../src/aws/connect.ts";
import { AwsError } from "../../../src/aws/errors.ts";
import { Executor } from "../../../src/changes/executor.ts";
import { Reporter } from "../../../src/changes/reporter.ts";
import type { Clock } from "../../../src/common/clock.ts";
import { createLogger } from "../../../src/common/log.ts";
import type { KubeClient } from "../../../src/kube/client.ts";
import type { EventSink } from "../../../src/kube/events.ts";
import { Watches } from "../../../src/kube/watches.ts";
import { readInvocation } from "../../../src/runtime/invocation.ts";
import { autoscalerController } from "../../../src/scaling/controller.ts";
import { createScalingDeps } from "../../../src/scaling/deps.ts";
import { lead } from "./lead.ts";

interface Surroundings {
  readonly simulated: SimulatedAws;
  readonly kube: KubeClient;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  readonly events: EventSink;
  /** Takes what is logged as a warning or an error. */
  readonly onLog: (line: string) => void;
}

/** Every client, of whatever service, then calls the simulation in memory. */
function withoutHttp(clients: AwsClients, simulated: SimulatedAws): AwsClients {
  const make = clients.make.bind(clients);
  clients.make = (names, create) => {
    const service = names.iamPrefix;
    const send = async (command: { input: Fields }): Promise<unknown> => {
      const operation = command.constructor.name.replace(/Command$/, "");
      const reply = await simulated.invoke({ service, operation, input: command.input, accessKeyId: "ballast" });
      if (reply instanceof Error) throw new AwsError(service, operation, reply);
      return reply;
    };
    return make(names, (config) => Object.assign(create(config), { send }));
  };
  return clients;
}

async function connectInMemory({ simulated, clock }: Surroundings, metrics: Registry): Promise<Aws> {
  const { region, credentials } = simulated.clientConfig();
  const aws = await connectAws({ clock, metrics, region, credentials });
  for (const clients of [aws.reads, aws.backgroundReads]) withoutHttp(clients, simulated);
  return { ...aws, writers: (mayWrite) => withoutHttp(aws.writers(mayWrite), simulated) };
}

/** Starts Ballast's autoscaler in this process, as the leader. `ended` settles after the signal aborts. */
export async function startAutoscaler(
  around: Surroundings,
  flags: readonly string[],
): Promise<{ ended: Promise<void> }> {
  const { kube, clock, signal, events } = around;
  const invocation = readInvocation(flags, [autoscalerController]);
  const metrics = new Registry();
  const log = createLogger("warn", { write: around.onLog });
  const aws = await connectInMemory(around, metrics);
  const shared = { clock, log, metrics, aws, kube, signal };
  const watches = new Watches({ client: kube, log });
  const deps = createScalingDeps({ ...invocation, ...shared, watches, namespace: "kube-system" });
  await deps.prices.open();
  watches.start(signal);
  await watches.synced();
  const executor = new Executor({ ...shared, mayWrite: () => true, journal: { record() {} } });
  const reporter = new Reporter({ ...shared, region: aws.region, events });
  return { ended: lead(deps, { signal, kube, executor, reporter, dryRun: false }, around.onLog).finally(aws.close) };
}
