# For `promtool test rules`: each alert fires on its fault, and none fires on a healthy stream.
rule_files: [alerts.yaml]
tests:
  - name: a healthy stream that is working off a backlog
    interval: 1m
    input_series:
      - {series: 'doorstep_bundle_info{job="w",instance="1",bundle="a"}', values: 1x90}
      - {series: 'doorstep_bundle_info{job="w",instance="2",bundle="a"}', values: 1x90}
      - {series: 'doorstep_models_available{job="w"}', values: 1x90}
      - {series: 'doorstep_consumer_lag{job="w",topic="orders"}', values: 900000-1000x90}
      - {series: 'doorstep_ledger_owner{job="w",instance="1"}', values: 1x90}
      - {series: 'doorstep_ledger_owner{job="w",instance="2"}', values: 0x90}
      - {series: 'doorstep_ledger_lag{job="w"}', values: 50x90}
      - {series: 'doorstep_events_total{job="w"}', values: 0+1000x90}
      - {series: 'doorstep_dead_letters_total{job="w"}', values: 0+1x90}
      - {series: 'doorstep_late_events_total{job="w"}', values: 0+10x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}

  - name: every fault of a running worker at once
    interval: 1m
    input_series:
      - {series: 'doorstep_bundle_info{job="w",instance="1",bundle="a"}', values: 1x90}
      - {series: 'doorstep_bundle_info{job="w",instance="2",bundle="b"}', values: 1x90}
      - {series: 'doorstep_models_available{job="w"}', values: 0x90}
      - {series: 'doorstep_consumer_lag{job="w",topic="orders"}', values: 0+1000x90}
      - {series: 'doorstep_ledger_owner{job="w"}', values: 0x90}
      - {series: 'doorstep_ledger_lag{job="w"}', values: 200000x90}
      - {series: 'doorstep_events_total{job="w"}', values: 0+1000x90}
      - {series: 'doorstep_dead_letters_total{job="w"}', values: 0+20x90}
      - {series: 'doorstep_late_events_total{job="w"}', values: 0+100x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="DoorstepModelsUnavailable"}', value: 1}
          - {labels: '{alertname="DoorstepFallingBehind"}', value: 1}
          - {labels: '{alertname="DoorstepLedgerUnowned"}', value: 1}
          - {labels: '{alertname="DoorstepLedgerBehind"}', value: 1}
          - {labels: '{alertname="DoorstepDeadLetters"}', value: 1}
          - {labels: '{alertname="DoorstepLateEvents"}', value: 1}
          - {labels: '{alertname="DoorstepMixedBundles"}', value: 1}

  - name: the workers go away
    interval: 1m
    input_series:
      - {series: 'doorstep_bundle_info{job="w",bundle="a"}', values: 1x10 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="DoorstepNoWorkers"}', value: 1}
