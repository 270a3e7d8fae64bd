// Objects that are served, but perhaps not to the clients that their authors had in mind.
import { describe, expect, test } from "vitest";
import { lintObject } from "../../../src/balancing/sources/index.ts";
import { severityOf } from "../../../src/changes/problem.ts";
import {
  balancedService,
  certificateArn,
  desiredOf,
  ingress,
  leftBy,
  settingsWith,
  told,
  translate,
  translateService,
  viewOf,
} from "../../support/sources.ts";

describe("spec.tls", () => {
  const site = (annotations = {}, host = "shop.example.com") =>
    ingress("site", { annotations, host, spec: { tls: [{ hosts: host ? [host] : [], secretName: "site-tls" }] } });
  const both = { "listen-ports": '[{"HTTP":80},{"HTTPS":443}]' };
  const unusable = 'Secret "site-tls" of spec.tls is imported into ACM only with ballast/import-certificates=true';

  test("with no HTTPS port fails, and HTTP is still served", () => {
    const translation = translate([site()]);
    expect(desiredOf(translation).balancers[0].listeners.map(({ port }) => port)).toEqual([80]);
    expect(translation.problems.map(severityOf)).toEqual(["Failed"]);
    expect(told(translation)[0]).toContain(unusable);
    expect(told(translation)[0]).toMatch(/TlsNotServed.*annotate .* ballast\/import-certificates=true/);
  });

  test("beside ports that were chosen is only a warning, whose command keeps them", () => {
    const translation = translate([site({ "listen-ports": '[{"HTTP":8080}]' })]);
    expect(translation.problems.map(severityOf)).toEqual(["Warning"]);
    expect(told(translation)[0]).toContain('[{"HTTP":8080},{"HTTPS":443}]');
  });

  test("with no host asks for the certificate's ARN", () => {
    expect(told(translate([{ ...site({}, ""), tlsSecrets: [] }]))).toEqual([
      expect.stringMatching(/TlsNotServed.*certificate-arn, and then/),
    ]);
  });

  test.each(["shop.other.org", ""])(
    "with HTTPS and no certificate for %j, says that the Secret is not imported",
    (host) => {
      const [said, ...others] = told(translate([site(both, host)]));
      expect(said).toContain("CertificateNotFound");
      expect(said).toContain(unusable);
      expect(others).toEqual([]);
    },
  );

  test.each([both, { "certificate-arn": certificateArn("own") }])("is no problem under %j", (annotations) => {
    expect(told(translate([site(annotations)]))).toEqual([]);
  });

  test("is no problem where the class has the certificate", () => {
    const member = ingress("site", { spec: { ...site().spec, ingressClassName: "secure" } });
    expect(told(translate([member], { params: { secure: { certificateArn: [certificateArn("own")] } } }))).toEqual([]);
  });
});

describe("aws-load-balancer-type: nlb", () => {
  const edge = (annotations = {}) => balancedService("edge", { annotations: { type: "nlb", ...annotations } });
  const settings = settingsWith({ "default-load-balancer-scheme": "internet-facing" });

  test("with no scheme is served, with a warning that says which and why", () => {
    const translation = translateService(edge());
    expect(desiredOf(translation).balancers[0].scheme).toBe("internal");
    expect(translation.problems.map(severityOf)).toEqual(["Warning"]);
    expect(told(translation)[0]).toMatch(
      /SchemeDefaulted: .* is internal, .*--default-load-balancer-scheme is internal/,
    );
  });

  test("does not blame the flag for a load balancer that is older than its value", () => {
    const { live } = leftBy(translateService(edge()));
    expect(told(translateService(edge(), { live, settings }))).toEqual([expect.stringContaining("was created with")]);
  });

  test.each([{ scheme: "internal" }, { scheme: "internet-facing" }, { internal: "true" }, { type: "external" }])(
    "has no warning with %j",
    (annotations) => expect(told(translateService(edge(annotations)))).toEqual([]),
  );

  test("has none at admission for a Service that has an address, whose scheme is unknown there", () => {
    const lint = (object) => lintObject(object, viewOf(), settingsWith()).map(({ code }) => code);
    expect([lint(edge()), lint({ ...edge(), addresses: [{ hostname: "nlb" }] })]).toEqual([["SchemeDefaulted"], []]);
  });

  test("has none when the load balancer is public", () => {
    const { live } = leftBy(translateService(edge(), { settings }));
    expect([...told(translateService(edge(), { settings })), ...told(translateService(edge(), { live }))]).toEqual([]);
  });
});
