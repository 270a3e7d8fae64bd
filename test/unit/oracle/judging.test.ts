import { describe, expect, test } from "vitest";
import { declaredByIngress } from "../../../sandbox/oracle/declared.ts";
import { Ledger } from "../../../sandbox/oracle/ledger.ts";
import { generate } from "../../../sandbox/oracle/sequence/operations.ts";
import { faultIn, outgrown } from "../../../sandbox/oracle/verdict.ts";

const to = (service: string, login = false) => ({ login, backends: [{ service, port: 80 }] });
const met = (id: string, login = false) => ({ login, landings: [{ id, port: 80 }] });
const empty = { login: false, landings: [], fault: { kind: "no healthy target", detail: "" } };
const fits = ({ id }, { service }) => id === service;

describe("a verdict", () => {
  test.each([
    ["the old backend during an edit", met("a"), [to("a"), to("b")], undefined],
    ["the new backend during an edit", met("b"), [to("a"), to("b")], undefined],
    ["a third backend", met("c"), [to("a"), to("b")], "wrong backend"],
    ["an empty group between two backends", empty, [to("a"), to("b")], "no healthy target"],
    ["an empty group before the first request was served", empty, [undefined, to("a")], undefined],
    ["a new route's backend without its login", met("a"), [undefined, to("a", true)], "skipped login"],
    ["a deleted route's backend without its login", met("a"), [to("a", true), undefined], "skipped login"],
    ["the old backend once its login is gone", met("a"), [to("a", true), to("b")], "skipped login"],
    ["the old backend behind the new login", met("a", true), [to("a"), to("b", true)], undefined],
    ["a login that nobody declared", met("a", true), [to("a")], "wrong backend"],
    ["a 404", { login: false, status: "404", landings: [] }, [to("a")], "wrong backend"],
  ])("on %s", (_name, trace, allowed, kind) => {
    expect(faultIn(trace, allowed, fits)?.kind).toBe(kind);
  });

  test("allows no way back once the new backend has served, unless the edit was undone", () => {
    expect(outgrown(met("b"), [to("a"), to("b")], fits)).toBe(1);
    expect(outgrown(met("a"), [to("a"), to("b"), to("a")], fits)).toBe(0);
    expect(outgrown(empty, [to("a"), to("b")], fits)).toBe(0);
  });
});

describe("the ledger", () => {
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
  const owed = ({ tracks }: Ledger) =>
    [...tracks].map(({ address, request, pledges, oldest }) =>
      [
        address + request.path,
        ...pledges.slice(oldest).map(({ outcome }) => outcome?.backends[0].service ?? "nothing"),
      ].join(" "),
    );

  test("owes a new path what the broader rule gave it, and owes a new address what the old one served", () => {
    const ledger = new Ledger(Date.now);
    ledger.update("web", declared({ "/": "a" }), "old");
    expect(owed(ledger)).toEqual(["old/ nothing shop/a"]);
    for (const track of ledger.tracks) track.oldest = 1;
    ledger.update("web", declared({ "/": "a", "/api": "b" }), "old");
    ledger.update("web", declared({ "/": "a", "/api": "b" }), "new");
    expect(owed(ledger)).toEqual(["old/ shop/a", "old/api shop/a shop/b", "new/ shop/a", "new/api shop/a shop/b"]);
  });
});

test("a seed gives one sequence, from wherever it is entered", () => {
  const whole = generate({ seed: "7", apps: 10, length: 300 });
  expect(generate({ seed: "7", apps: 10, length: 100, skip: 200 }).operations).toEqual(whole.operations.slice(200));
  expect(generate({ seed: "8", apps: 10, length: 300 }).operations).not.toEqual(whole.operations);
});
