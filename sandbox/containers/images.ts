import { packagePath } from "../../src/common/package-path.ts";
import { controllersOf, onSandboxClock } from "../controller.ts";
import { loopback, type Transport } from "../host/ports.ts";
import type { Host } from "./environment.ts";

export interface Launch {
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** The folder that holds its volumes. */
  readonly root: string;
  /** The names of the ports that the container declares. */
  readonly portNames: readonly string[];
  /** The loopback port that stands for a container port, by name or number. Probes and Services lead there. */
  portOf(port: string | number, transport?: Transport): Promise<number>;
}

/** The command line that stands for a container image. It must listen on loopback alone. */
export type Image = (launch: Launch, host: Host) => Promise<readonly string[]>;

/** The pod's arguments, then those that move each of Ballast's listeners to loopback. */
export async function argumentsOnLoopback({ args, portNames, portOf }: Launch): Promise<string[]> {
  const address = async (name: string): Promise<string> => `${loopback}:${await portOf(name)}`;
  const balances = controllersOf(args).includes("load-balancers");
  return [
    ...(args.length > 0 ? args : ["run"]),
    `--metrics-bind-addr=${await address("metrics")}`,
    `--health-probe-bind-addr=${await address("health")}`,
    `--address=${await address(balances ? "autoscaler" : "metrics")}`,
    `--webhook-bind-address=${loopback}`,
    `--webhook-bind-port=${portNames.includes("webhook") ? await portOf("webhook") : 0}`,
  ];
}

/** The built controller. */
export const ballastImage: Image = async (launch, host) => [
  process.execPath,
  ...onSandboxClock(host, [packagePath("dist", "ballast.js"), ...(await argumentsOnLoopback(launch))]),
];
