// `npm run check:aws`: tests the simulation's beliefs against an account.
import { randomBytes } from "node:crypto";
import { asksForHelp, describeFlags } from "../../src/cli/help.ts";
import { systemClock } from "../../src/common/clock.ts";
import { messageOf, UserError } from "../../src/common/errors.ts";
import { quote } from "../../src/common/text.ts";
import { splitCommandLine, unknownName } from "../../src/settings/command-line.ts";
import { type Flag, flag, listFlag, optionalFlag, type ReaderOf, readFlags } from "../../src/settings/flags.ts";
import { boolean, choice, list, text } from "../../src/settings/parsers.ts";
import { type Interruption, onInterruption } from "../host/interruption.ts";
import { Teardown } from "../host/teardown.ts";
import { runTagKey } from "./account.ts";
import type { Belief } from "./belief.ts";
import { motoTarget, simulatedTarget, type Target } from "./rehearsals.ts";
import { beliefs, type Result, run } from "./run.ts";

const checkFlags = {
  "create-resources": flag(boolean, "false", "Go ahead. Without it the plan is printed, and AWS is not called."),
  "account-id": optionalFlag(text, "The account that the credentials must belong to."),
  region: optionalFlag(text, "Its region."),
  subnets: listFlag(list, "", "Two subnets of one VPC, in different zones."),
  "managed-group": optionalFlag(text, "CLUSTER/NAME of an EKS node group that may get one more instance for a minute."),
  "inside-vpc": flag(boolean, "false", "This machine is in that VPC, so propagation can be measured with requests."),
  only: listFlag(list, "", "Test only the beliefs with these IDs."),
  "clean-up": optionalFlag(text, "Test nothing, and delete what the run with this ID left."),
  against: optionalFlag(choice("simulation", "moto"), "Use this local stand-in, and no account."),
} satisfies Record<string, Flag<unknown>>;

type Options = ReaderOf<typeof checkFlags>;

const usage =
  "Usage: npm run check:aws -- --account-id ID --region REGION --subnets A,B --create-resources [FLAG]...\n";

function planOf(options: Options): string {
  const managed = options("managed-group");
  return [
    `This check creates, tags with ${runTagKey}, and then deletes:`,
    "  an internal ALB and an internal NLB, with listeners, rules and about 30 target groups",
    "  a security group that admits only the VPC",
    "  a launch template, and an Auto Scaling group of two t3.small instances",
    ...(managed ? [`  one more instance in the node group ${managed}`] : []),
    "It sends health checks to port 9 of one address in the subnets.",
    "For a few seconds it uses up the account's rate limit for ELB writes in the region.",
    "It takes about an hour, and should cost under 1 USD.",
  ].join("\n");
}

function chosenBeliefs(options: Options): readonly Belief[] {
  const ids = beliefs.map(({ id }) => id);
  const unknown = options("only").find((id) => !ids.includes(id));
  if (unknown !== undefined) throw unknownName("belief", unknown, ids);
  if (options("clean-up")) return [];
  return beliefs.filter(({ id }) => options("only").length === 0 || options("only").includes(id));
}

async function getDirectly(hostname: string, port: number): Promise<string> {
  const request = { headers: { connection: "close" }, signal: AbortSignal.timeout(2000) };
  return (await fetch(`http://${hostname}:${port}/`, request)).text();
}

function realTarget(options: Options): Target {
  // The console shows an ID with hyphens.
  const accountId = options("account-id")?.replaceAll("-", "") ?? "";
  const [region, subnetIds, managed] = [options("region"), options("subnets"), options("managed-group")];
  if (!/^\d{12}$/.test(accountId)) throw new UserError("Give --account-id the 12 digits of the account to use.");
  if (!region) throw new UserError("Give --region the region to use.");
  if (subnetIds.length !== 2 && !options("clean-up")) throw new UserError("Give --subnets two subnet IDs.");
  const [, clusterName, nodegroupName] = /^([^/]+)\/([^/]+)$/.exec(managed ?? "") ?? [];
  const managedGroup = clusterName && nodegroupName ? { clusterName, nodegroupName } : undefined;
  if (managed && !managedGroup) throw new UserError(`Write --managed-group as CLUSTER/NAME, not ${quote(managed)}.`);
  if (options("inside-vpc") && process.env.AWS_ENDPOINT_URL) {
    throw new UserError(
      "AWS_ENDPOINT_URL is set, so the hostnames may not be real. Unset it, or leave out --inside-vpc.",
    );
  }
  const get = options("inside-vpc") ? getDirectly : undefined;
  return { accountId, config: { region }, clock: systemClock, subnetIds, managedGroup, get };
}

async function check(args: readonly string[], startMoto: StartMoto, teardown: Teardown): Promise<number> {
  const { flags, positionals } = splitCommandLine(args, [checkFlags]);
  if (positionals.length > 0) throw new UserError(`Unexpected argument ${quote(positionals.join(" "))}. See --help.`);
  const options = readFlags(checkFlags, flags);
  const [chosen, against] = [chosenBeliefs(options), options("against")];
  if (!options("clean-up")) console.log(`${planOf(options)}\n`);
  if (!against && !options("create-resources") && !options("clean-up")) {
    console.log(`Nothing was done. To go ahead:\n${usage}`);
    return 2;
  }
  const standIns = {
    simulation: () => simulatedTarget(teardown),
    moto: async () => motoTarget(await startMoto(teardown)),
  };
  const target = against ? await standIns[against]() : realTarget(options);
  const runId = options("clean-up") ?? randomBytes(4).toString("hex");
  if (!/^[\da-f]{8}$/.test(runId)) throw new UserError(`Give --clean-up the value of a ${runTagKey} tag.`);
  const remedy = `npm run check:aws -- --account-id ${target.accountId} --region ${target.config.region} --clean-up ${runId}`;
  if (!against && chosen.length > 0) console.log(`Should this run be killed, clean up with:\n  ${remedy}\n`);

  const ending = new AbortController();
  let interruption: Interruption | undefined;
  onInterruption((reason) => {
    interruption = reason;
    ending.abort(reason);
  }, teardown);
  const counts: Record<Result["status"], number> = { confirmed: 0, refuted: 0, "not tested": 0, failed: 0 };
  const left = await run({
    ...target,
    runId,
    beliefs: chosen,
    signal: ending.signal,
    onResult({ belief, status, detail }) {
      counts[status]++;
      console.log(`${status.padEnd(11)} ${belief.id}: ${belief.claim}\n${" ".repeat(12)}${detail}`);
    },
    onCleanUp: () => console.log("\nCleaning up. This takes a few minutes, and is not interrupted."),
  });
  console.log(
    left.length === 0 ? "Nothing is left." : `Still there:\n  ${left.join("\n  ")}\nTry again with:\n  ${remedy}`,
  );
  const tally = Object.entries(counts).map(([status, count]) => `${count} ${status}`);
  if (chosen.length > 0) console.log(tally.join(", "));
  return interruption?.exitCode ?? (left.length + counts.refuted + counts.failed > 0 ? 1 : 0);
}

/** Gives the endpoint. */
type StartMoto = (teardown: Teardown) => Promise<string>;

/** Gives the exit code. */
export async function checkAws(args: readonly string[], startMoto: StartMoto): Promise<number> {
  if (asksForHelp(args)) {
    process.stdout.write(usage + describeFlags("Flags", checkFlags));
    console.log(["\nBeliefs:", ...beliefs.map(({ id, claim }) => `  ${id.padEnd(28)}${claim}`)].join("\n"));
    return 0;
  }
  const teardown = new Teardown();
  try {
    return await check(args, startMoto, teardown);
  } catch (error) {
    console.error(`check:aws: ${messageOf(error)}`);
    return 1;
  } finally {
    await teardown.run();
  }
}
