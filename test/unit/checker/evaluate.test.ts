import { describe, expect, test } from "vitest";
import { declaredByIngress } from "../../../sandbox/checker/declared.ts";
import { faultIn, superseded } from "../../../sandbox/checker/evaluate.ts";
import { generate } from "../../../sandbox/checker/sequence/operations.ts";
import { TrackedRequests } from "../../../sandbox/checker/tracked-requests.ts";

const to = (service: string, authentication = false) => ({ authentication, backends: [{ service, port: 80 }] });
const met = (id: string, authentication = false) => ({ authentication, reached: [{ id, port: 80 }] });
const empty = { authentication: false, reached: [], fault: { kind: "no healthy target", detail: "" } };
const fits = ({ id }, { service }) => id === service;

describe("a verdict", () => {
  test.each([
    ["the old backend during an edit", met("a"), [to("a"), to("b")], undefined],
    ["the new backend during an edit", met("b"), [to("a"), to("b")], undefined],
    ["a third backend", met("c"), [to("a"), to("b")], "wrong backend"],
    ["an empty group between two backends", empty, [to("a"), to("b")], "no healthy target"],
    ["an empty group before the first request was served", empty, [undefined, to("a")], undefined],
    [
      "a new route's backend without its authentication",
      met("a"),
      [undefined, to("a", true)],
      "skipped authentication",
    ],
    [
      "a deleted route's backend without its authentication",
      met("a"),
      [to("a", true), undefined],
      "skipped authentication",
    ],
    ["the old backend once its authentication is gone", met("a"), [to("a", true), to("b")], "skipped authentication"],
    ["the old backend behind the new authentication", met("a", true), [to("a"), to("b", true)], undefined],
    ["authentication that nobody declared", met("a", true), [to("a")], "wrong backend"],
    ["a 404", { authentication: false, status: "404", reached: [] }, [to("a")], "wrong backend"],
  ])("on %s", (_name, trace, allowed, kind) => {
    expect(faultIn(trace, allowed, fits)?.kind).toBe(kind);
  });

  test("allows no way back once the new backend has served, unless the edit was undone", () => {
    expect(superseded(met("b"), [to("a"), to("b")], fits)).toBe(1);
    expect(superseded(met("a"), [to("a"), to("b"), to("a")], fits)).toBe(0);
    expect(superseded(empty, [to("a"), to("b")], fits)).toBe(0);
  });
});

describe("the tracked", () => {
  function declared(backends: Record<string, string>) {
    const paths = Object.entries(backends).map(([path, name]) => ({
      path,
      pathType: "Prefix",
      backend: { service: { name, port: { number: 80 } } },
    }));
    return declaredByIngress(
      {
        metadata: { namespace: "shop", name: "web" },
        spec: { ingressClassName: "alb", rules: [{ http: { paths } }] },
      },
      () => [],
    );
  }
  const owed = ({ tracks }: TrackedRequests) =>
    [...tracks].map(({ address, request, expectations, oldest }) =>
      [
        address + request.path,
        ...expectations.slice(oldest).map(({ outcome }) => outcome?.backends[0].service ?? "nothing"),
      ].join(" "),
    );

  test("owes a new path what the broader rule gave it, and owes a new address what the old one served", () => {
    const tracked = new TrackedRequests(Date.now);
    tracked.update("web", declared({ "/": "a" }), "old");
    expect(owed(tracked)).toEqual(["old/ nothing shop/a"]);
    for (const track of tracked.tracks) track.oldest = 1;
    tracked.update("web", declared({ "/": "a", "/api": "b" }), "old");
    tracked.update("web", declared({ "/": "a", "/api": "b" }), "new");
    expect(owed(tracked)).toEqual(["old/ shop/a", "old/api shop/a shop/b", "new/ shop/a", "new/api shop/a shop/b"]);
  });
});

test("a seed gives one sequence, from wherever it is entered", () => {
  const whole = generate({ seed: "7", apps: 10, length: 300 });
  expect(generate({ seed: "7", apps: 10, length: 100, skip: 200 }).operations).toEqual(whole.operations.slice(200));
  expect(generate({ seed: "8", apps: 10, length: 300 }).operations).not.toEqual(whole.operations);
});
