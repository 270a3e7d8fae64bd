// A move survives the death of its leader after any write, in memory and on a manual clock.
import { describe, expect, test } from "vitest";
import { crashAtWrite, evictions, expectAtRest, outdatedGroup, scattered } from "../../unit/scaling/moves/world.ts";

const cases = [
  { name: "a merge", make: () => scattered(), sizes: { main: 0, big: 1 }, launched: { main: 3, big: 1 }, pods: 3 },
  {
    name: "a retirement",
    make: () => outdatedGroup({ zones: "ab", min: 2 }),
    sizes: { main: 2 },
    launched: { main: 4 },
    pods: 2,
  },
];

describe.each(cases)("$name", ({ make, sizes, launched, pods }) => {
  /** `check` is given the world once the move is over. */
  async function atEveryWrite(lost: RegExp | undefined, check) {
    for (let nth = 1; ; nth++) {
      const made = await make();
      const { cluster } = made.world;
      const lose = () => {
        for (const { metadata } of cluster.all("ConfigMap"))
          if (lost?.test(metadata.name)) cluster.remove("ConfigMap", metadata);
      };
      try {
        if (!(await crashAtWrite(made, nth, lose))) return expect(nth).toBeGreaterThan(20);
        await check(made.world);
        expectAtRest(made.world, sizes);
      } catch (error) {
        throw new Error(`After a crash at write ${nth}: ${made.world.said("MoveAbandoned").join(" ")}`, {
          cause: error,
        });
      }
      await made.world.stop();
    }
  }

  test("launches and evicts nothing twice", { timeout: 900_000 }, () =>
    atEveryWrite(undefined, (world) => {
      const counts = Object.fromEntries(Object.keys(launched).map((group) => [group, world.launched(group).length]));
      expect([counts, evictions(world)]).toEqual([launched, pods]);
    }),
  );

  test.each([
    ["the record of moves", /^ballast-moves/],
    ["every record", /^ballast-/],
  ])("leaves nothing behind when %s is lost too", { timeout: 900_000 }, (_, lost) =>
    atEveryWrite(lost, (world) => world.run("25m")),
  );
});
