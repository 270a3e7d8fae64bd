import { describe, expect, test } from "vitest";
import { hostKey, node, pod, required, spreadOver, termFor, zoneKey } from "../../../support/manifests.ts";
import { verdicts } from "./failures.ts";

const nodes = [node("a1"), node("a2"), node("b1", { zone: "b" })];
const web = (name, on, rest = {}) => pod(name, { on, labels: { app: "web" }, ...rest });

describe("topology spread", () => {
  const spreading = (rest = {}, spec = {}) =>
    web("p", undefined, { spec: { ...spreadOver("web", zoneKey, rest), ...spec } });

  test("the fuller zone is refused", () => {
    expect(verdicts(spreading(), nodes, web("x", "a1"))).toEqual(["spread", "spread", "fits"]);
    expect(verdicts(spreading({ maxSkew: 2 }), nodes, web("x", "a1"))).toEqual(["fits", "fits", "fits"]);
    expect(verdicts(spreading({ whenUnsatisfiable: "ScheduleAnyway" }), nodes, web("x", "a1"))).not.toContain("spread");
  });

  test("terminating pods and other namespaces do not count", () => {
    const leaving = web("x", "a1", { metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } });
    expect(verdicts(spreading(), nodes, leaving, web("y", "a1", { namespace: "other" }))).not.toContain("spread");
  });

  test("with too few domains the minimum is zero", () => {
    const even = [web("x", "a1"), web("y", "b1")];
    expect(verdicts(spreading({ minDomains: 2 }), nodes, even)).not.toContain("spread");
    expect(verdicts(spreading({ minDomains: 3 }), nodes, even)).not.toContain("fits");
  });

  test("a node without the key is refused", () => {
    expect(verdicts(spreading({ topologyKey: "rack" }), node("n"))).toEqual(["topologyLabel"]);
  });

  test("a zone that the pod's affinity rules out counts only when told to", () => {
    const inA = { nodeSelector: { [zoneKey]: "a" } };
    expect(verdicts(spreading({}, inA), nodes, web("x", "a1"))[0]).toBe("fits");
    expect(verdicts(spreading({ nodeAffinityPolicy: "Ignore" }, inA), nodes, web("x", "a1"))[0]).toBe("spread");
  });

  test("a tainted zone counts unless told not to", () => {
    const cluster = [
      node("a1"),
      node("b1", { zone: "b", spec: { taints: [{ key: "x", effect: "NoSchedule" }] } }),
      web("x", "a1"),
    ];
    expect(verdicts(spreading(), cluster)[0]).toBe("spread");
    expect(verdicts(spreading({ nodeTaintsPolicy: "Honor" }), cluster)[0]).toBe("fits");
  });

  test("matchLabelKeys leaves other revisions out", () => {
    const spec = spreadOver("web", zoneKey, { matchLabelKeys: ["revision"] });
    const next = pod("p", { labels: { app: "web", revision: "2" }, spec });
    expect(verdicts(next, nodes, pod("x", { on: "a1", labels: { app: "web", revision: "1" } }))).not.toContain(
      "spread",
    );
  });
});

describe("inter-pod affinity", () => {
  const near = (...terms) => required("podAffinity", terms);
  const apart = (...terms) => required("podAntiAffinity", terms);

  test("affinity and anti-affinity go by domain", () => {
    const resident = web("x", "a1");
    expect(verdicts(pod("p", { spec: near(termFor("web", zoneKey)) }), nodes, resident)).toEqual([
      "fits",
      "fits",
      "podAffinity",
    ]);
    expect(verdicts(pod("p", { spec: apart(termFor("web", hostKey)) }), nodes, resident)).toEqual([
      "podAntiAffinity",
      "fits",
      "fits",
    ]);
  });

  test("a running pod's anti-affinity binds the newcomer", () => {
    const loner = pod("x", { on: "a1", spec: apart(termFor("web", zoneKey)) });
    expect(verdicts(web("p", undefined), nodes, loner)).toEqual(["repelled", "repelled", "fits"]);
  });

  test("only a pod that matches its own affinity may be the first", () => {
    const spec = near(termFor("web", zoneKey));
    expect(verdicts(web("p", undefined, { spec }), nodes)).toEqual(["fits", "fits", "fits"]);
    expect(verdicts(pod("p", { spec }), nodes)).not.toContain("fits");
  });

  test.each([
    [{}, "fits"],
    [{ namespaces: ["other"] }, "podAntiAffinity"],
    [{ namespaceSelector: {} }, "podAntiAffinity"],
    [{ namespaceSelector: { matchLabels: { team: "red" } } }, "podAntiAffinity"],
    [{ namespaceSelector: { matchLabels: { team: "blue" } } }, "fits"],
  ])("a term with %j, against a pod of another namespace", (scope, expected) => {
    const other = { kind: "Namespace", metadata: { name: "other", labels: { team: "red" } } };
    const newcomer = pod("p", { spec: apart(termFor("web", hostKey, scope)) });
    expect(verdicts(newcomer, node("n"), other, web("x", "n", { namespace: "other" }))).toEqual([expected]);
  });
});
