// The remedy of each kind of failed call to AWS, and of what only AWS's state shows.
import { expect } from "vitest";
import { stackRemedy } from "./stacks.ts";

for (const [error, says] of [
  // The SDK would retry the usual codes for throttling, in real time.
  ["KmsThrottled", /Ballast keeps trying\. If it lasts, lower --aws-api-throttle/],
  ["ExpiredToken", /Ballast keeps trying\. If it lasts, check its credentials/],
  ["OperationInProgress", /AWS is still busy with an earlier change\. Ballast keeps trying/],
] as const) {
  stackRemedy("FailedDeployModel", `wait until ${error} ends`, (s) => {
    const fault = s.aws.faults.inject({ operation: "CreateTargetGroup", effect: { error } });
    s.site();
    return { says, follow: () => fault.remove() };
  });
}

stackRemedy("FailedDeployModel", "correct a reference that AWS does not find", (s) => {
  const { arn } = s.aws.acm.addCertificate({ domains: ["site.example.com"] });
  s.site({ "certificate-arn": `${arn}0` });
  return {
    says: /Correct the reference/,
    follow: () => s.site({ "certificate-arn": arn }),
    works: () => expect(s.answer("site", { port: 443 })).toBe("site-web:80"),
  };
});

stackRemedy("FailedDeployModel", "correct the value that AWS names", (s) => {
  const idle = (seconds: number) => s.site({ "load-balancer-attributes": `idle_timeout.timeout_seconds=${seconds}` });
  idle(99_999);
  return {
    says: /idle_timeout.* Correct the value that AWS names/,
    follow: () => idle(600),
    works: () => expect(s.balancers()[0].attributes["idle_timeout.timeout_seconds"]).toBe("600"),
  };
});

stackRemedy("TlsNotServed", "add a certificate for a host that none covers", (s) => {
  const certify = (host: string) => s.aws.acm.addCertificate({ domains: [host] }).arn;
  const [other, options] = [certify("other.example.com"), { spec: { tls: [{ hosts: ["site.example.com"] }] } }];
  s.site({ "certificate-arn": other }, options);
  let added: string;
  return {
    says: /covers "(\S+)" .* add it to (\S+)\. /,
    follow({ named: [host, key] }) {
      added = certify(host);
      s.site({ [key]: `${other},${added}` }, options);
    },
    works: () => expect(JSON.stringify([...s.aws.elb.listeners.values()])).toContain(added),
  };
});
