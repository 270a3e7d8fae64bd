import { defineConfig } from "vitest/config";

// Whatever a test starts inherits these, so nothing can reach a real account or cluster.
export const env = {
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test",
  AWS_SESSION_TOKEN: "",
  AWS_PROFILE: "",
  AWS_ENDPOINT_URL: "http://127.0.0.1:1",
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
  KUBECONFIG: "/dev/null",
};

const onCluster = {
  globalSetup: "test/support/install-binaries.ts",
  env,
  testTimeout: 180_000,
  hookTimeout: 300_000,
};

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { name: "unit", include: ["test/unit/**/*.test.ts"], env, testTimeout: 60_000, isolate: false } },
      { test: { name: "e2e", include: ["test/e2e/**/*.test.ts"], ...onCluster } },
      { test: { name: "long", include: ["test/e2e-long/**/*.test.ts"], ...onCluster } },
    ],
  },
});
