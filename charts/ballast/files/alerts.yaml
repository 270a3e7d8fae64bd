groups:
  - name: ballast
    rules:
      - alert: BallastDown
        expr: absent(up{job="ballast"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of Ballast answers, so targets and nodes no longer follow the cluster.
      - alert: BallastControllerDown
        expr: max by (name) (max_over_time(leader_election_master_status{job="ballast"}[1d])) unless max by (name) (leader_election_master_status{job="ballast"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of the controller with the Lease {{ $labels.name }} answers any more.
      - alert: BallastHasNoLeader
        expr: max by (name) (leader_election_master_status{job="ballast"}) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica holds the Lease {{ $labels.name }}. The log says who does, or why Ballast holds back.
      - alert: BallastCannotReadKubernetes
        expr: max by (resource, state) (ballast_kube_caches{job="ballast", state=~"interrupted|forbidden", resource!="backendtlspolicies.gateway.networking.k8s.io"}) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The watch on {{ $labels.resource }} is {{ $labels.state }}. The log has the remedy.
      - alert: BallastOutage
        expr: max by (kind, namespace, name) (max_over_time(ballast_problems{job="ballast", kind=~"Ingress|Service", level="Failed", code=~"ActionNotFound|BackendNotFound|CertificateExpired|HealthCheckMismatch|ListenersUnreachable|LoadBalancerFailed|NoEligibleNodes|NoEndpoints|NoHealthyTarget|NoPodsSelected|NoReadyPods|RouteMissing|TargetGroupNotFound|TargetPortMismatch|TargetsUnreachable"}[90s])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has a route that cannot serve. kubectl describe shows the cause and the remedy."
      - alert: BallastProblem
        expr: max by (code, kind, namespace, name) (ballast_problems{job="ballast", kind!="Pod"} unless ballast_problems{job="ballast", level="Warning", code=~"AccessNarrowed|AZRebalanceActive|ForeignRule|IneffectiveAnnotation|Overlapping|ScaleDownHeldByRebalancing|SchemeDefaulted|UnknownAnnotation"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has {{ $labels.code }}. kubectl describe shows the remedy."
      - alert: BallastPodProblems
        expr: count by (code, namespace) (ballast_problems{job="ballast", kind="Pod"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} pods have {{ $labels.code }}. kubectl describe shows the remedy."
      - alert: BallastWarnings
        expr: max by (code, kind, namespace, name) (ballast_problems{job="ballast", level="Warning", code=~"AccessNarrowed|AZRebalanceActive|ForeignRule|IneffectiveAnnotation|Overlapping|ScaleDownHeldByRebalancing|SchemeDefaulted|UnknownAnnotation"}) > 0
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} works, but has {{ $labels.code }}. kubectl describe shows the remedy."
      - alert: BallastThrottled
        expr: sum by (service) (rate(aws_api_call_throttled_errors_total{job="ballast"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: AWS keeps throttling calls to {{ $labels.service }}. Lower --aws-api-throttle.
      - alert: BallastKeepsRepairingDrift
        expr: sum by (operation) (increase(ballast_aws_writes_total{job="ballast", cause="drift"}[15m])) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Something keeps undoing {{ $labels.operation }}. The journal names the resource.
      - alert: BallastWebhookCertificateExpires
        expr: min(ballast_webhook_certificate_expiry_timestamp_seconds{job="ballast"}) - time() < 7 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The webhook certificate expires within a week, and has not been renewed. The log says why.
