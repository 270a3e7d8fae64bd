import { describe, expect, test } from "vitest";
import { covers, describeEnd } from "../../../../src/scaling/down/decide/window.ts";
import { policyOf } from "./scenario.ts";

const read = (text) => policyOf(`--disruption-budget=${text}`).groupDefaults.budgets;
const meaningOf = (text) => read(text).map(({ name, ...rest }) => rest);
const windowOf = (during) => read(`nodes=0,during=${during}`)[0].window;

describe("a budget", () => {
  test("has nodes, rates, reasons and a window", () => {
    expect(
      read("nodes=10%,nodes=5/d,evictions=200/h,reasons=cheaper+age,during=Sat 08:00-19:00 Europe/Berlin"),
    ).toMatchObject([
      {
        atOnce: { most: 10, isPercentage: true },
        rates: [
          { of: "nodes", most: 5, periodMs: 86_400_000 },
          { of: "evictions", most: 200, periodMs: 3_600_000 },
        ],
        reasons: ["cheaper", "age"],
        window: { zone: "Europe/Berlin", spans: [{ start: (5 * 24 + 8) * 60, length: 660 }] },
      },
    ]);
    expect(read("")).toEqual([]);
    expect(() => read(`nodes=0,during=${"Mon,".repeat(300)}`)).toThrow(/over 1000 characters/);
  });

  test.each([
    [
      "nodes=10%,evictions=200/h",
      [
        "'Nodes = 10 %, Evictions = 200 / hour,'",
        "nodes=10percent evictions=200 per hour",
        "10%,evictions=200/1h",
        "nodes=10%,\n evictions=200/60m",
      ],
    ],
    [
      "nodes=0,reasons=cheaper+age",
      ["nodes=0,reasons=cheaper,age", "reason=Cheaper and Age, node=0", 'nodes="0",reasons=cheaper + age'],
    ],
    ["nodes=1;nodes=2", ["nodes=1\r\nnodes=2\r\n", "1; 2;"]],
  ])("%s may be typed in other ways", (plain, others) => {
    for (const other of others) expect(meaningOf(other), other).toEqual(meaningOf(plain));
  });

  test.each([
    [
      "Mon-Fri 09:00-17:00",
      [
        "mon-fri 9:00-17:00 utc",
        "Monday \u2013 Friday 9am\u20145pm",
        "weekdays 9-17",
        "Mo-Fr, 0900 to 1700 (UTC)",
        "Mon,Tue,Wed,Thu,Fri\u00a009.00-17.00",
        "09:00-17:00 Mon-Fri",
      ],
    ],
    ["Sat-Sun", ["weekends", "Sat+Sun 00:00-24:00", "saturdays and sundays 0:00-0:00"]],
    ["22:00-24:00 America/New_York", ["daily 10pm-12am America/New York", "Mon-Sun 22:00-00:00 America/New_York"]],
  ])("the window %s may be typed in other ways", (plain, others) => {
    for (const other of others) expect(windowOf(other), other).toEqual(windowOf(plain));
  });

  test.each([
    ["nodes=ten", /"ten" is not a number of nodes\. Write a count/],
    ["nodes=-1", /not a number of nodes/],
    ["nodes=120%", /not a number of nodes/],
    ["nodes=0.1", /not a number of nodes/],
    ["nodes=1,000", /not a number of nodes/],
    ["nodes=", /nodes= has no value/],
    ["evictions=200", /Write a count and its period, as in 200\/h/],
    ["evictions=200/month", /"month" is not a period/],
    ["nodes=1,evicitons=2/h", /Did you mean evictions\?/],
    ["nodes=0,schedule=@daily", /"schedule" is not part of a budget\. Write it as in/],
    ["nodes=0,reasons=Drifted", /Write empty, unneeded, cheaper, age or outdated/],
    ["during=Mon", /limits nothing/],
    ["nodes=1,nodes=0,during=Mon", /Put a semicolon between two budgets/],
    ["nodes=0,during=Mon-Fri 9-5", /could mean morning or afternoon/],
    ["nodes=0,during=1-5pm", /could mean morning or afternoon/],
    ["nodes=0,during=08:00-08:00", /no time or a whole day/],
    ["nodes=0,during=08:00-25:00", /"25:00" is not a time of day/],
    ["nodes=0,during=Mon 08:00", /"08:00" is not a day, a time or/],
    ["nodes=0,during=Mon-Fry 08:00-19:00", /is not a day, a time or/],
    ["nodes=0,during=08:00-19:00 BST", /"BST" is not .* the full name of a time zone/],
    ["nodes=0,during=08:00-19:00 Europe/Berln", /"Europe\/Berln" is not/],
    ["nodes=0,during=Europe/Berlin", /names no days or times/],
    ["nodes=0,during=08:00-19:00 UTC+2", /the full name of a time zone/],
  ])("%s stops start-up", (text, message) => {
    expect(() => read(text)).toThrow(message);
    expect(() => read(text)).toThrow(/^--disruption-budget: /);
  });
});

describe("a window", () => {
  test.each([
    // 2026-06-01 is a Monday.
    ["Mon-Fri 08:00-19:00 Europe/Berlin", "2026-06-01T06:00Z", "2026-06-01T17:00Z", "Mon 19:00 Europe/Berlin"],
    ["Mon-Fri 08:00-19:00 Europe/Berlin", "2026-01-05T07:00Z", "2026-01-05T18:00Z", "Mon 19:00 Europe/Berlin"],
    ["Sun 22:00-06:00", "2026-06-07T22:00Z", "2026-06-08T06:00Z", "Mon 06:00 UTC"],
    ["Fri-Mon", "2026-06-05T00:00Z", "2026-06-09T00:00Z", "Tue 00:00 UTC"],
    ["Fri 18:00 - Mon 08:00 Asia/Kolkata", "2026-06-05T12:30Z", "2026-06-08T02:30Z", "Mon 08:00 Asia/Kolkata"],
    ["09:00-12:00, 13:00-17:00 America/Chicago", "2026-06-01T18:00Z", "2026-06-01T22:00Z", "Mon 17:00 America/Chicago"],
    // The clocks go forward, and then back.
    ["Sat 22:00-06:00 Europe/Berlin", "2026-03-28T21:00Z", "2026-03-29T04:00Z", "Sun 06:00 Europe/Berlin"],
    ["Sat 22:00-06:00 Europe/Berlin", "2026-10-24T20:00Z", "2026-10-25T05:00Z", "Sun 06:00 Europe/Berlin"],
  ])("%s lasts from %s to %s", (during, from, to, end) => {
    const window = windowOf(during);
    const [first, last] = [Date.parse(from), Date.parse(to) - 1];
    expect([first - 1, first, last, last + 1].map((at) => covers(window, at))).toEqual([false, true, true, false]);
    expect(describeEnd(window, first)).toBe(end);
  });

  test("that covers the whole week has no end", () => {
    expect(describeEnd(windowOf("00:00-24:00"), 0)).toBeUndefined();
  });
});
