// The remedies for tags, attributes and keys that cannot apply.
import { leftBy } from "../../support/sources.ts";
import { flags, site, translationRemedy } from "./translations.ts";

const external = flags({ "external-managed-tags": "owner" });
const tags = (count: number) => ({ tags: Array.from({ length: count }, (_, index) => `key${index}=value`).join() });
const renamed = (name: string) => site({ "load-balancer-name": name }, leftBy(site({ "load-balancer-name": "front" })));

/** On a load balancer whose prefix has quotes, as upstream stores them. */
function prefixed(value: string) {
  const { live } = leftBy(site());
  const balancers = [{ ...live.balancers[0], attributes: { "access_logs.s3.prefix": '"logs"' } }];
  return site({ "load-balancer-attributes": `access_logs.s3.prefix=${value}` }, { live: { ...live, balancers } });
}

translationRemedy("InvalidAnnotation", "remove a tag that another system manages", {
  cause: () => site({ tags: "owner=me,team=shop" }, external),
  says: /"owner" to another system\. Remove that tag/,
  follow: () => site({ tags: "team=shop" }, external),
  gives: '"team":"shop"',
});

translationRemedy("InvalidAnnotation", "remove tags down to the limit", {
  cause: () => site(tags(50)),
  says: /room for (\d+)\. Remove some/,
  follow: (most) => site(tags(Number(most))),
  gives: '"key46"',
});

translationRemedy("IneffectiveAnnotation", "write the name that the load balancer has", {
  cause: () => renamed("shop"),
  says: /stays (\w+) .* Write the present value/,
  follow: (name) => renamed(name),
  gives: '"name":"front"',
});

translationRemedy("ChangeHeld", "remove an attribute's quotes", {
  cause: () => prefixed('"logs"'),
  says: /Remove the quotes/,
  follow: () => prefixed("logs"),
  gives: '"access_logs.s3.prefix":"logs"',
});

translationRemedy("ChangeHeld", "keep an attribute's quotes", {
  cause: () => prefixed('"logs"'),
  says: /putting a backslash before it/,
  follow: () => prefixed('\\"logs\\"'),
  gives: JSON.stringify('"logs"'),
});

translationRemedy("UnknownAnnotation", "remove a key that is like no other", {
  cause: () => site({ "colour-of-the-bikeshed": "red" }),
  says: /no effect\. Remove it\./,
  follow: () => site(),
  gives: "shop/site-web:80",
});

translationRemedy("IneffectiveAnnotation", "remove an action that no backend could name", {
  cause: () => site({ "actions.old": "{}" }),
  says: /"old"\. Remove it\./,
  follow: () => site(),
  gives: "shop/site-web:80",
});
