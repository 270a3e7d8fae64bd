# For `promtool test rules`. Each alert fires for its cause, and none for a healthy pair of replicas.
rule_files: [../../charts/ballast/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: healthy
    interval: 1m
    input_series:
      - { series: 'up{job="ballast", pod="a"}', values: 1x90 }
      - { series: 'up{job="ballast", pod="b"}', values: 0x90 }
      - { series: 'leader_election_master_status{job="ballast", pod="a", name="lease"}', values: 1x90 }
      - { series: 'leader_election_master_status{job="ballast", pod="b", name="lease"}', values: 0x90 }
      - { series: 'ballast_kube_caches{job="ballast", resource="pods", state="live"}', values: 1x90 }
      - { series: 'ballast_aws_writes_total{job="ballast", cause="drift", operation="ModifyRule"}', values: 0x9 1x80 }
      - { series: 'aws_api_call_throttled_errors_total{job="ballast", service="EC2"}', values: 3x90 }
      - { series: 'ballast_webhook_certificate_expiry_timestamp_seconds{job="ballast"}', values: 9000000x90 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: [] }
  - name: one of two Deployments down
    interval: 1m
    input_series:
      - { series: 'up{job="ballast", pod="a"}', values: 1x30 }
      - { series: 'leader_election_master_status{job="ballast", pod="a", name="lease"}', values: 1x30 }
      - { series: 'leader_election_master_status{job="ballast", pod="b", name="autoscaler"}', values: 1x9 stale }
    promql_expr_test:
      - expr: 'count by (alertname, name) (ALERTS{alertstate="firing"})'
        eval_time: 30m
        exp_samples: [{ labels: '{alertname="BallastControllerDown", name="autoscaler"}', value: 1 }]
  - name: an outage pages once, through a change of cause and of leader, and ends by itself
    interval: 1m
    input_series:
      - { series: 'up{job="ballast", pod="a"}', values: 1x14 }
      - series: 'ballast_problems{job="ballast", code="NoPodsSelected", level="Failed", kind="Ingress", name="web"}'
        values: 1x4 stale
      - series: 'ballast_problems{job="ballast", code="NoHealthyTarget", level="Failed", kind="Ingress", name="web"}'
        values: _x6 1x2 stale
      - series: 'ballast_problems{job="ballast", code="BackendNotFound", level="Held", kind="Ingress", name="typo"}'
        values: 1x14
      - series: 'ballast_problems{job="ballast", code="NoPodsSelected", level="Failed", kind="TargetGroupBinding", name="idle"}'
        values: 1x14
    promql_expr_test:
      - expr: 'sum by (alertname, kind, name) (count_over_time(ALERTS{alertstate="firing"}[14m]))'
        eval_time: 14m
        exp_samples: [{ labels: '{alertname="BallastOutage", kind="Ingress", name="web"}', value: 7 }]
  - name: everything wrong
    interval: 1m
    input_series:
      - { series: 'up{job="ballast", pod="a"}', values: 0x90 }
      - { series: 'leader_election_master_status{job="ballast", pod="a", name="lease"}', values: 0x90 }
      - { series: 'ballast_kube_caches{job="ballast", resource="pods", state="forbidden"}', values: 1x90 }
      - {
          series: 'ballast_problems{job="ballast", code="Paused", kind="Ingress", namespace="shop", name="web", level="Held"}',
          values: 1x90,
        }
      - {
          series: 'ballast_problems{job="ballast", code="UnknownAnnotation", kind="Service", namespace="shop", name="web", level="Warning"}',
          values: 1x90,
        }
      - {
          series: 'ballast_problems{job="ballast", code="NotTriggerScaleUp", kind="Pod", namespace="shop", name="a", level="Failed"}',
          values: 1x90,
        }
      - {
          series: 'ballast_problems{job="ballast", code="NotTriggerScaleUp", kind="Pod", namespace="shop", name="b", level="Failed"}',
          values: 1x90,
        }
      - { series: 'ballast_aws_writes_total{job="ballast", cause="drift", operation="ModifyRule"}', values: 0+1x90 }
      - { series: 'aws_api_call_throttled_errors_total{job="ballast", service="EC2"}', values: 0+1x90 }
      - { series: 'ballast_webhook_certificate_expiry_timestamp_seconds{job="ballast"}', values: 86400x90 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="BallastDown"}', value: 1 }
          - { labels: '{alertname="BallastHasNoLeader"}', value: 1 }
          - { labels: '{alertname="BallastCannotReadKubernetes"}', value: 1 }
          - { labels: '{alertname="BallastProblem"}', value: 1 }
          - { labels: '{alertname="BallastPodProblems"}', value: 1 }
          - { labels: '{alertname="BallastWarnings"}', value: 1 }
          - { labels: '{alertname="BallastThrottled"}', value: 1 }
          - { labels: '{alertname="BallastKeepsRepairingDrift"}', value: 1 }
          - { labels: '{alertname="BallastWebhookCertificateExpires"}', value: 1 }
