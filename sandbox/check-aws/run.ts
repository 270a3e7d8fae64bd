import { messageOf, UserError } from "../../src/common/errors.ts";
import { Account, type AccountOptions } from "./account.ts";
import { type Belief, NotTested } from "./belief.ts";
import { loadBalancerBeliefs } from "./beliefs/load-balancers.ts";
import { nodeGroupBeliefs } from "./beliefs/node-groups.ts";
import { timingBeliefs } from "./beliefs/timings.ts";
import { cleanUp } from "./clean-up.ts";
import { Fixtures, type Setting } from "./fixtures.ts";

/** Those that would hurt most if they were wrong come first. */
export const beliefs: readonly Belief[] = [...timingBeliefs, ...nodeGroupBeliefs, ...loadBalancerBeliefs];

export interface Result {
  readonly belief: Belief;
  /** `failed` says nothing of the belief: its test could not be carried out. */
  readonly status: "confirmed" | "refuted" | "not tested" | "failed";
  readonly detail: string;
}

interface RunOptions extends AccountOptions, Setting {
  readonly beliefs: readonly Belief[];
  readonly onResult: (result: Result) => void;
  readonly onCleanUp?: () => void;
}

async function test(belief: Belief, fixtures: Fixtures): Promise<Result> {
  try {
    const { holds, seen } = await belief.test(fixtures);
    return { belief, status: holds ? "confirmed" : "refuted", detail: seen };
  } catch (error) {
    return { belief, status: error instanceof NotTested ? "not tested" : "failed", detail: messageOf(error) };
  }
}

async function checkIdentity({ sts, options: { accountId } }: Account): Promise<void> {
  const { Account: actual } = await sts.getCallerIdentity({}).catch((error: unknown) => {
    throw new UserError(`Cannot tell whose credentials these are: ${messageOf(error)}. Set AWS_PROFILE.`);
  });
  if (actual === accountId) return;
  throw new UserError(`The credentials are for account ${actual}, not ${accountId}. Nothing was changed.`);
}

/** Tests the beliefs in turn until `signal` aborts, then cleans up. Gives what could not be deleted. */
export async function run(options: RunOptions): Promise<string[]> {
  const ended = new AbortController();
  const signal = AbortSignal.any([ended.signal, ...(options.signal ? [options.signal] : [])]);
  const testing = new Account({ ...options, signal });
  const cleaning = new Account({ ...options, signal: undefined });
  try {
    await checkIdentity(testing);
    const fixtures = new Fixtures(testing, options);
    if (options.beliefs.length > 0) await fixtures.network();
    for (const belief of options.beliefs) {
      if (signal.aborted) break;
      const result = await test(belief, fixtures);
      if (!signal.aborted) options.onResult(result);
    }
    ended.abort();
    options.onCleanUp?.();
    return await cleanUp(cleaning);
  } finally {
    testing.close();
    cleaning.close();
  }
}
