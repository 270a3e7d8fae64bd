// The series that Ballast exports. test/e2e/manual compares this table with what a running controller serves.
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { z } from "zod";
import { code, page, table } from "./docs-markdown.ts";

type Series = readonly [type: "counter" | "gauge" | "histogram" | "summary", labels: string, meaning: string];

const call = "service operation status_code error_code";
const gpu = "gpu_resource_name gpu_name";

const prefixed = (prefix: string, rows: Record<string, Series>): Record<string, Series> =>
  Object.fromEntries(Object.entries(rows).map(([name, row]) => [prefix + name, row]));

export const seriesByTopic: Readonly<Record<string, Readonly<Record<string, Series>>>> = {
  "Ballast's own": prefixed("ballast_", {
    problems: [
      "gauge",
      "code kind namespace name level",
      "Active problems. `code` is the [Event reason](events.md), and `level` its severity.",
    ],
    aws_writes_total: ["counter", "operation cause result", "Writes to AWS. It is flat when nothing changes."],
    events_total: ["counter", "type result", "Events that were `sent`, `dropped` or `failed`"],
    interruptions_total: [
      "counter",
      "outcome",
      "Warnings, by [outcome](interruptions.md#messages-that-are-not-acted-on)",
    ],
    moves_total: ["counter", "reason result", "[Moves](moves.md) that were `completed`, `fruitless` or `abandoned`"],
    moves_in_progress: ["gauge", "reason", "Moves that have not ended: `cheaper`, `age` or `outdated`"],
    nodes_due_for_retirement: ["gauge", "reason", "Nodes that are due by `age`, or `outdated`"],
    kube_caches: [
      "gauge",
      "resource state",
      "Caches that are `listing`, `live`, `interrupted`, `not-served` or `forbidden`",
    ],
    kube_lists_total: ["counter", "resource", "Full lists. It rises when a watch cannot be resumed."],
    webhook_certificate_expiry_timestamp_seconds: ["gauge", "server", "When this replica's certificate expires"],
    build_info: ["gauge", "version node", "Always 1"],
  }),
  Cost: prefixed("ballast_", {
    cost_group_per_hour: [
      "gauge",
      "node_group market currency",
      "What a group's instances cost, after discounts and before commitments. Only while [prices are read](prices.md#when-prices-are-read).",
    ],
    cost_bill_per_hour: ["gauge", "currency", "What all groups cost, with commitments"],
    cost_bound_per_hour: ["gauge", "currency", "The [bound](prices.md#the-bound) for the running pods"],
    cost_unpriced_nodes: ["gauge", "node_group", "Instances that have no price, and are left out of the costs"],
    prices_timestamp_seconds: ["gauge", "source", "The date of each source in use: `file`, `aws` or `stored`"],
  }),
  "The process": {
    leader_election_master_status: ["gauge", "name", "1 while this replica holds the Lease"],
    rest_client_requests_total: ["counter", "code method host", "Requests to Kubernetes"],
    process_cpu_seconds_total: ["counter", "", "User and system CPU time"],
    process_resident_memory_bytes: ["gauge", "", "Resident memory"],
    process_start_time_seconds: ["gauge", "", "When the process started"],
    nodejs_heap_size_used_bytes: ["gauge", "", "JavaScript heap in use"],
    nodejs_heap_size_total_bytes: ["gauge", "", "JavaScript heap reserved"],
    nodejs_eventloop_lag_p99_seconds: ["gauge", "", "Stalls since the last scrape, at the 99th percentile"],
    nodejs_eventloop_lag_max_seconds: [
      "gauge",
      "",
      "The longest. `--lag-sample-interval` trades precision for idle CPU.",
    ],
  },
  "Calls to AWS": prefixed("aws_api_", {
    calls_total: ["counter", call, "Calls, however often each was retried"],
    call_duration_seconds: ["histogram", "service operation", "Time for a call, with its retries"],
    call_retries: ["histogram", "service operation", "Retries that a call needed"],
    requests_total: ["counter", call, "Single attempts"],
    request_duration_seconds: ["histogram", "service operation", "Time for one attempt"],
    call_permission_errors_total: ["counter", call, "Calls that IAM denied"],
    call_service_limit_exceeded_errors_total: ["counter", call, "Calls that met a quota"],
    call_throttled_errors_total: ["counter", call, "Calls that were throttled to the last retry"],
    call_validation_errors_total: ["counter", call, "Calls that were rejected for their input"],
  }),
  "Load balancers": {
    aws_target_group_info: ["gauge", "namespace service target_group", "Links a Service to its CloudWatch dimension"],
    ...prefixed("awslbc_", {
      controller_reconcile_errors_total: ["counter", "controller error_category", "Reconciles that failed, by stage"],
      controller_reconcile_stage_duration: [
        "histogram",
        "controller reconcile_stage",
        "Seconds in `build_model` and `deploy_model`",
      ],
      controller_top_talkers: [
        "gauge",
        "controller namespace name",
        "The three load balancers with the most reconciles",
      ],
      controller_cache_object_total: ["gauge", "resource", "Cached objects"],
      readiness_gate_ready_seconds: ["histogram", "namespace name", "How long pods waited at each binding's gate"],
      webhook_validation_failure_total: ["counter", "webhook_name error_category", "Validations that warned or failed"],
      webhook_mutation_failure_total: ["counter", "webhook_name error_category", "Mutations that warned or failed"],
    }),
    ...prefixed("controller_runtime_", {
      reconcile_total: ["counter", "controller result", "Reconciles of each queue"],
      reconcile_errors_total: ["counter", "controller", "Those that failed"],
      webhook_requests_total: ["counter", "webhook code", "Admission requests, by path and HTTP status"],
    }),
    ...prefixed("workqueue_", {
      depth: ["gauge", "name", "Keys that wait for a worker"],
      adds_total: ["counter", "name", "Keys queued, not counting duplicates"],
      retries_total: ["counter", "name", "Keys queued again after a failure"],
      queue_duration_seconds: ["histogram", "name", "Time that a key waited"],
      work_duration_seconds: ["histogram", "name", "Time that a key took"],
      unfinished_work_seconds: ["gauge", "name", "Time spent so far on all running keys"],
      longest_running_processor_seconds: ["gauge", "name", "Time spent so far on the oldest running key"],
    }),
  },
  Autoscaler: prefixed("cluster_autoscaler_", {
    cluster_safe_to_autoscale: ["gauge", "", "1 while the cluster is healthy enough to scale"],
    nodes_count: ["gauge", "state", "Nodes"],
    node_groups_count: ["gauge", "node_group_type", "Managed groups"],
    max_nodes_count: ["gauge", "", "The most nodes that the groups and `--max-nodes-total` allow"],
    unschedulable_pods_count: ["gauge", "type", "Pending pods that scale-up considers"],
    cluster_cpu_current_cores: ["gauge", "", "Cores of present and upcoming nodes"],
    cluster_memory_current_bytes: ["gauge", "", "Memory of present and upcoming nodes"],
    cpu_limits_cores: ["gauge", "direction", "The bounds of `--cores-total`"],
    memory_limits_bytes: ["gauge", "direction", "The bounds of `--memory-total`"],
    node_taints_count: ["gauge", "type", "Taints on nodes"],
    scaled_up_nodes_total: ["counter", `${gpu} dra_drivers`, "Nodes launched"],
    scaled_up_gpu_nodes_total: ["counter", gpu, "GPU nodes launched"],
    failed_scale_ups_total: ["counter", `reason ${gpu} dra_drivers`, "Launches that failed"],
    failed_gpu_scale_ups_total: ["counter", `reason ${gpu}`, "Launches of GPU nodes that failed"],
    failed_node_creations_total: ["counter", "reason", "Nodes that were requested and did not come"],
    old_unregistered_nodes_removed_count: ["counter", "", "Instances terminated for never joining"],
    skipped_scale_events_count: ["counter", "direction reason", "Iterations in which a cluster limit held back a node"],
    unneeded_nodes_count: ["gauge", "", "Nodes that the cluster could do without"],
    unremovable_nodes_count: ["gauge", "reason", "Nodes that stay"],
    scale_down_in_cooldown: ["gauge", "", "1 while a delay holds back removals"],
    pending_node_deletions: ["gauge", "", "Removals under way"],
    scaled_down_nodes_total: ["counter", `reason ${gpu} dra_drivers`, "Nodes removed"],
    scaled_down_gpu_nodes_total: ["counter", `reason ${gpu}`, "GPU nodes removed"],
    evicted_pods_total: ["counter", "eviction_result", "Evictions"],
    last_activity: ["gauge", "activity", "When each part of the loop last began, in Unix seconds"],
    function_duration_seconds: [
      "histogram",
      "function",
      "Time in `main`, `cloudProviderRefresh`, `scaleUp` and `scaleDown`",
    ],
    function_duration_quantile_seconds: ["summary", "function", "The same, as quantiles"],
    errors_total: ["counter", "type", "Iterations that failed"],
    aws_request_duration_seconds: ["histogram", "endpoint status", "Time for a call to AWS"],
  }),
  "Node groups, with `--emit-per-nodegroup-metrics`": prefixed("cluster_autoscaler_node_group_", {
    min_count: ["gauge", "node_group", "Its minimum size"],
    max_count: ["gauge", "node_group", "Its maximum size"],
    target_count: ["gauge", "node_group", "Its desired size"],
    healthiness: ["gauge", "node_group", "1 while it is healthy"],
    backoff_status: ["gauge", "node_group reason", "1 while it or one of its zones is backed off"],
  }),
};

const alert = z.object({ alert: z.string(), for: z.string(), annotations: z.object({ summary: z.string() }) });
const alertFile = z.object({ groups: z.array(z.object({ rules: z.array(alert) })) });

function alertRows(): string[][] {
  const text = readFileSync(new URL("../charts/ballast/files/alerts.yaml", import.meta.url), "utf8");
  const withPlaceholders = (summary: string): string =>
    summary.replace(/\{\{ \$(?:labels\.)?(\w+) \}\}/g, (_, name: string) => name.toUpperCase());
  return alertFile
    .parse(parse(text))
    .groups.flatMap(({ rules }) => rules)
    .map((rule) => [code(rule.alert), rule.for, withPlaceholders(rule.annotations.summary)]);
}

export function metricsPage(): string {
  const sections = Object.entries(seriesByTopic).flatMap(([topic, rows]) => [
    `## ${topic}`,
    table(
      ["Series", "Type", "Labels", "Shows"],
      Object.entries(rows).map(([name, [type, labels, meaning]]) => [
        code(name),
        type,
        labels.split(" ").map(code).join(", "),
        meaning,
      ]),
    ),
  ]);
  return page(
    "scripts/docs-metrics.ts",
    "Metrics",
    "[Monitor](../operate/monitor.md) shows how to scrape these. Series that the upstream controllers export keep their names, though queues and controllers have Ballast's own names as label values. There are no `go_*` series. Some series appear only with their first count.",
    "## Endpoints",
    table(
      ["Controller", "Flag", "Paths"],
      [
        ["Load balancers", "`--health-probe-bind-addr` (`:61779`)", "`/healthz`, `/readyz`"],
        ["Load balancers", "`--metrics-bind-addr` (`:8080`)", "`/metrics`"],
        ["Autoscaler", "`--address` (`:8085`)", "`/health-check`, `/metrics`"],
      ],
    ),
    "Standbys serve these too, and an address of `0` turns a listener off. `/health-check` answers 500 when the leader has ended no loop iteration for `--max-inactivity`, or had no good one for `--max-failing-time`. A standby always answers 200.",
    "## Alerts",
    "`prometheusRule.enabled` installs [these rules](../../charts/ballast/files/alerts.yaml).",
    table(["Alert", "After", "Says"], alertRows()),
    "Where the controllers run apart, `BallastControllerDown` fires for a day after one of them stops answering, also if you removed it on purpose. Your own `prometheusRule.rules` are Helm templates, as upstream's are: write Prometheus' braces as ``{{`{{ $value }}`}}``.",
    ...sections,
  );
}
