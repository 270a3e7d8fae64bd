import { UserError } from "../common/errors.ts";

/** Takes the arguments after the command's name, and gives the exit code. It answers `--help` itself. */
type CommandMain = (args: string[]) => Promise<number>;

interface Subcommand {
  readonly summary: string;
  /** Nothing of a command is loaded until it runs. */
  load(): Promise<CommandMain>;
}

function explainMissingSandbox(error: NodeJS.ErrnoException): never {
  if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
  throw new UserError("The container image has no sandbox. Run it from a checkout, or from the installed package.");
}

export const commands: Readonly<Record<string, Subcommand>> = {
  run: {
    summary: "Run the controller",
    load: async () => (await import("./run.ts")).run,
  },
  plan: {
    summary: "Show what it would change, now or after some manifests are applied",
    load: async () => (await import("./plan/index.ts")).plan,
  },
  explain: {
    summary: "Say why an object is as it is",
    load: async () => (await import("./explain/index.ts")).explain,
  },
  doctor: {
    summary: "Find what is wrong, with the evidence and a fix",
    load: async () => (await import("./doctor/index.ts")).doctor,
  },
  savings: {
    summary: "Show what the nodes cost, and what would lower that",
    load: async () => (await import("./savings/index.ts")).savings,
  },
  migrate: {
    summary: "Switch from the controllers that it replaces, or back",
    load: async () => (await import("./migrate/index.ts")).migrate,
  },
  sandbox: {
    summary: "Try it on a local cluster and a simulated AWS",
    load: async () => (await import("../../sandbox/command.ts").catch(explainMissingSandbox)).runSandbox,
  },
  version: {
    summary: "Print the version",
    load: async () => (await import("./version.ts")).printVersion,
  },
};
