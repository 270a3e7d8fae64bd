// Access widens only through an edit that says so, and nothing holds up one that narrows it. The subjects share one cluster.
import { useWorld } from "../../support/world.ts";
import { testAuthentication } from "./access/authentication.ts";
import { testEmptyAnnotations } from "./access/empty-annotations.ts";
import { testNarrowing } from "./access/narrowing.ts";
import { testOverlaps } from "./access/overlaps.ts";
import { testReplacements } from "./access/replacements.ts";
import { testSharedSettings } from "./access/shared-settings.ts";
import { flags } from "./access-fixture.ts";

const world = useWorld({
  controller: { flags },
  ipv6: true,
  aws: { quotas: { applicationLoadBalancers: 200 } },
  prepare: ({ aws }) => void aws.acm.addCertificate({ domains: ["*.example.com"] }),
});

testReplacements(world);
testOverlaps(world);
testEmptyAnnotations(world);
testAuthentication(world);
testNarrowing(world);
testSharedSettings(world);
