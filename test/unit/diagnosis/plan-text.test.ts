import { expect, test } from "vitest";
import { planAsText } from "../../../src/cli/plan/output.ts";
import { Terminal } from "../../../src/cli/terminal.ts";
import { type PlannedChange, sectionOf } from "../../../src/diagnosis/plan/section.ts";

const change = (
  action: PlannedChange["action"],
  resource: string,
  more: Partial<PlannedChange> = {},
): PlannedChange => ({
  action,
  resource,
  operation: "",
  differences: [],
  when: "now",
  cause: { kind: "edit", detail: "it changed scheme" },
  subject: { apiVersion: "networking.k8s.io/v1", kind: "Ingress", name: "web" },
  ...more,
});

test("a plan marks replacements, deletions and held changes without colour, and counts each once", () => {
  const changes = [
    change("create", "load balancer new", { replaces: "load balancer old" }),
    change("update", "target group web", { differences: [{ field: "path", from: "/", to: "/ready" }] }),
    change("delete", "load balancer old", { when: "later" }),
    change("delete", "listener HTTP:80"),
    change("delete", "security group web", { when: "held" }),
  ];
  let text = "";
  const out = { write: (more: string) => (text += more) };
  new Terminal(out, out, {}).print(
    planAsText({ sections: [sectionOf("Ingress web", { changes })], unread: [], caveats: [] }),
  );
  expect(text).toBe(`Ingress web
  because it changed scheme:
  +/- load balancer new (replaces load balancer old)
  ~ target group web
      path: / -> /ready
  - load balancer old (deleted) (later)
  - listener HTTP:80 (deleted)
  = delete security group web (held)

0 to create, 1 to update, 1 to replace, 1 to delete, 1 held. Nothing was changed.
`);
});
