// Upstream's timers must run at the sandbox's speed too, or every wait would count against it many times over.
import type { Sandbox } from "../../sandbox/index.ts";
import { UserError } from "../../src/common/errors.ts";

interface PeerClock {
  readonly env: Readonly<Record<string, string>>;
  /** Takes each line that the program prints. */
  read(line: string): void;
  /** Throws unless the program has said that it follows the speed. */
  check(): void;
}

export function peerClock({ timeScale: { speed } }: Sandbox, binary: string): PeerClock {
  let isScaled = speed === 1;
  return {
    env: { CLOCK_SPEED: `${speed}` },
    read(line) {
      isScaled ||= line === `clock speed ${speed}`;
    },
    check() {
      if (isScaled) return;
      throw new UserError(
        `${binary} runs in real time, and the sandbox ${speed} times faster. Use a build that follows CLOCK_SPEED, or set BENCH_SPEED=1.`,
      );
    },
  };
}
