import { resolve } from "node:path";
import { asksForHelp, describeFlags } from "../src/cli/help.ts";
import { aborted } from "../src/common/clock.ts";
import { UserError } from "../src/common/errors.ts";
import { countOf, quote, shellWord } from "../src/common/text.ts";
import { splitCommandLine } from "../src/settings/command-line.ts";
import { type Flag, flag, optionalFlag, type ReaderOf, readFlags } from "../src/settings/flags.ts";
import { boolean, choice, decimal, text } from "../src/settings/parsers.ts";
import { findBinary } from "./binaries/index.ts";
import { ballastImage } from "./containers/images.ts";
import { type Controller, nodeArguments } from "./controller.ts";
import { startDataPlane } from "./dataplane/index.ts";
import { claimFolder, publishDataPlane, recordCalls, writeEnvFile } from "./folder.ts";
import { Interruption, onInterruption } from "./host/interruption.ts";
import { describeExit } from "./host/process.ts";
import { Teardown } from "./host/teardown.ts";
import { type Sandbox, startSandbox } from "./index.ts";
import { addNodeGroups } from "./node-groups.ts";
import { followPods, installCommand, prepareForInstall } from "./own-install.ts";
import { playScenario, scenarioNames, scenarios } from "./scenarios/index.ts";
import { registerServiceWebhooks } from "./service-webhooks.ts";
import { addStandIn } from "./stand-in.ts";
import { applyExample, Guide } from "./tour/guide.ts";
import { tourLoadBalancer } from "./tour/load-balancer.ts";
import { Screen } from "./tour/screen.ts";
import { tourZonePinnedPod } from "./tour/zone-pinned-pod.ts";

const sandboxFlags = {
  once: flag(boolean, "false", "Exit after the tour. This is the default with no terminal on standard input."),
  empty: flag(boolean, "false", "Start with no workloads and no tour, and stay up."),
  "no-controller": flag(boolean, "false", "Leave the controller to you: print its command, and stay up."),
  bare: flag(boolean, "false", "Start with nothing of Ballast, for your own `helm install`, and stay up."),
  scenario: optionalFlag(choice(...scenarioNames), "In place of the tour, bring about this trouble and diagnose it."),
  profile: flag(
    choice("fast", "realistic"),
    "fast",
    "How slow the simulated AWS is: instant, or as reported of the real one.",
  ),
  speed: flag(decimal(1, 20), "1", "Run AWS, the nodes and the controller this many times faster than real time."),
  dir: optionalFlag(text, "The folder that receives kubeconfig, env, aws-calls.jsonl and logs/, and is kept."),
} satisfies Record<string, Flag<unknown>>;

type Options = ReaderOf<typeof sandboxFlags>;

const usage = `Usage: ballast sandbox [FLAG]...

Runs a real Kubernetes control plane, simulated nodes, a simulated AWS and the controller, all on 127.0.0.1.
`;

const thingsToTry = [
  "kubectl get nodes,ingresses,pods -A",
  "kubectl apply -f examples/gateway.yaml   # a Gateway and an HTTPRoute become another ALB",
];

interface Session {
  readonly options: Options;
  readonly screen: Screen;
  readonly teardown: Teardown;
  /** Aborted with an Interruption, or with the failure of a process. */
  readonly ending: AbortController;
}

/** `ballast sandbox`. Gives the exit code, once every process that it started has ended. */
export function runSandbox(args: readonly string[]): Promise<number> {
  return run(args).catch((error: unknown) => {
    // The sandbox is bundled apart, so its UserError is not the class that the command line knows.
    if (!(error instanceof UserError)) throw error;
    console.error(`ballast: ${error.message}`);
    return 1;
  });
}

async function run(args: readonly string[]): Promise<number> {
  if (asksForHelp(args)) {
    process.stdout.write(usage + describeFlags("Flags", sandboxFlags));
    return 0;
  }
  const { flags, positionals } = splitCommandLine(args, [sandboxFlags]);
  const [stray] = positionals;
  if (stray !== undefined) throw new UserError(`Unexpected argument ${quote(stray)}. To name a folder, use --dir.`);
  const options = readFlags(sandboxFlags, flags);
  if (options("scenario") && (options("empty") || options("no-controller"))) {
    throw new UserError("A scenario brings its own workloads and controller. Leave out --empty and --no-controller.");
  }
  if (options("bare") && (options("scenario") || options("no-controller"))) {
    throw new UserError("With --bare, you install the controller. Leave out --scenario and --no-controller.");
  }
  if (options("scenario") && (options("profile") !== "fast" || options("speed") !== 1)) {
    throw new UserError("A scenario sets its own timings. Leave out --profile and --speed.");
  }
  const screen = new Screen(process.stdout);

  const teardown = new Teardown();
  const ending = new AbortController();
  onInterruption((reason) => ending.abort(reason), teardown);
  try {
    await play({ options, screen, teardown, ending });
    return 0;
  } catch (error) {
    const cause: unknown = ending.signal.aborted ? ending.signal.reason : error;
    if (cause instanceof Interruption) return cause.exitCode;
    throw cause;
  } finally {
    await teardown.run();
  }
}

async function play(session: Session): Promise<void> {
  const { options, screen, ending } = session;
  const { signal } = ending;
  screen.line(`${screen.paint("bold", "Ballast sandbox")}: real Kubernetes, simulated nodes, simulated AWS`);
  const { sandbox, programs, flags } = await setUp(session);
  const dataPlane = await startDataPlane(sandbox);
  session.teardown.add(() => dataPlane.stop());
  const variables = await publishDataPlane(sandbox, dataPlane);
  if (options("bare")) return awaitInstall(session, sandbox, programs, variables);
  const controller = await sandbox.newController({ flags });
  const chosen = options("scenario");
  const scenario = chosen && scenarios[chosen];
  if (!scenario) await Promise.all([addStandIn(sandbox, "ballast", flags), registerServiceWebhooks(sandbox)]);
  if (scenario ? scenario.needsController : !options("no-controller")) await startController(controller, session);

  const hasTour = !options("empty") && !options("no-controller");
  if (!hasTour && !options("empty")) await applyExample(sandbox, "storefront.yaml");
  const envFile = await writeEnvFile(sandbox, programs, variables);
  const guide = new Guide(sandbox, controller, screen, signal);
  if (scenario) await playScenario(scenario, guide, flags);
  else if (hasTour) {
    const hostname = await tourLoadBalancer(guide, dataPlane.proxy);
    await writeEnvFile(sandbox, programs, { ...variables, ALB_HOSTNAME: hostname });
    await tourZonePinnedPod(guide);
  }
  signal.throwIfAborted();
  if (options("once") || (hasTour && !process.stdin.isTTY)) {
    if (hasTour) screen.line("\nTo explore it with kubectl, run it in a terminal without --once.");
    return;
  }

  const command = ["node", ...nodeArguments(sandbox, controller.ports, flags)];
  const next = controller.isRunning ? thingsToTry : [command.map(shellWord).join(" ")];
  await stayUp(session, envFile, next, () => guide.showChanges());
}

async function awaitInstall(
  session: Session,
  sandbox: Sandbox,
  programs: readonly string[],
  variables: Record<string, string>,
): Promise<void> {
  const envFile = await writeEnvFile(sandbox, programs, { ...variables, ...(await prepareForInstall(sandbox)) });
  if (!session.options("once")) await stayUp(session, envFile, [installCommand], followPods(sandbox, session.screen));
}

async function stayUp(
  { screen, ending }: Session,
  envFile: string,
  next: readonly string[],
  show: () => void,
): Promise<void> {
  const { signal } = ending;
  screen.chapter("The sandbox is yours until Ctrl-C. In another terminal:", `. ${shellWord(envFile)}`);
  screen.line(screen.paint("cyan", next.map((line) => `  $ ${line}\n`).join("")));
  const follower = setInterval(show, 200);
  await aborted(signal);
  clearInterval(follower);
  if (!(signal.reason instanceof Interruption)) throw signal.reason;
}

async function setUp(session: Session): Promise<{ sandbox: Sandbox; programs: string[]; flags: string[] }> {
  const { options, screen, teardown, ending } = session;
  const given = options("dir");
  const dir = given && resolve(given);
  if (dir) await claimFolder(dir, teardown);
  const progress = { signal: ending.signal, onProgress: (message: string) => console.error(`  ${message}`) };
  const programs = [await findBinary("kubectl", progress)];
  if (options("bare")) programs.push(await findBinary("helm", progress));

  const profile = options("profile");
  const sandbox = await startSandbox({
    ...progress,
    dir,
    nodes: 0,
    gatewayApi: !options("bare"),
    ...(options("bare") && { bare: true, webhook: false, images: { ballast: ballastImage } }),
    speed: options("speed"),
    aws: { profile, keepCalls: 10_000 },
    kubelets: profile === "fast" ? { timeScale: 0.2, startSeconds: 2 } : {},
  });
  teardown.add(() => sandbox.stop());
  void sandbox.cluster.crashed.then((what) => ending.abort(new UserError(what)));
  recordCalls(sandbox, teardown);
  const { nodes, flags } = await addNodeGroups(sandbox, ending.signal);
  screen.done(`Kubernetes is up, with ${countOf(nodes, "node")} across the zones of ${sandbox.aws.region}`);
  return { sandbox, programs, flags };
}

async function startController(controller: Controller, { screen, ending }: Session): Promise<void> {
  await controller.start();
  const { process: child } = controller;
  void child.exited.then((exit) => {
    if (!controller.wasStopped)
      ending.abort(new UserError(`The controller ${describeExit(exit)}:\n${child.lastOutput}`));
  });
  screen.done("Ballast is running");
}
