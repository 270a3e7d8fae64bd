// What the cases on a served load balancer share.
import { expect } from "vitest";
import { paste } from "../../support/remedies/index.ts";
import { path } from "../../support/sources.ts";
import type { Stacks } from "./stacks.ts";

export const open = { scheme: "internet-facing" };
export const toApi = { paths: [path("/", "api:80")] };
export const groups = (s: Stacks) => [...s.aws.elb.targetGroups.values()];
export const aws = (s: Stacks, line: string) => paste(s, `aws ${line} --region ${s.aws.region}`);
export const servesApi = (s: Stacks) => () => expect(s.answer()).toBe("site-api:80");
export const isGone = (s: Stacks) => () =>
  expect([s.objectOf("Ingress", "site"), s.balancers(), groups(s)]).toEqual([undefined, [], []]);
export const isPublic = (s: Stacks) => () =>
  expect(s.balancers()).toMatchObject([{ ...open, dnsName: s.addressOf("site") }]);
export const annotation = /annotate (?:this object|it) with (\S+)=(true)/i;

export async function served(s: Stacks, annotations = {}) {
  s.site(annotations);
  await s.settle();
  return s.balancers()[0];
}

/** Target groups that are made from now on have no healthy target. */
export function spoilNewGroups(s: Stacks) {
  const old = groups(s).map(({ arn }) => arn);
  s.setHealth((arn) => old.includes(arn));
}
