# promtool unit tests. Each alert is inactive before its fault and during a transient one, and fires for a sustained one.
rule_files: [../../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'muse_significant_triggers_total', values: '0x20 1x30'}
    alert_rule_test:
      - {eval_time: 20m, alertname: MuseSignificantTrigger, exp_alerts: []}
      - {eval_time: 40m, alertname: MuseSignificantTrigger, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 21m, expr: 'count(ALERTS{alertname="MuseSignificantTrigger", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'muse_significant_triggers_total', values: '_x5 1x30'}
    alert_rule_test:
      - {eval_time: 2m, alertname: MuseSignificantTrigger, exp_alerts: []}
      - {eval_time: 25m, alertname: MuseSignificantTrigger, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 6m, expr: 'count(ALERTS{alertname="MuseSignificantTrigger", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'up{job="muse"}', values: '1 1 0 1 1 0x5'}
    alert_rule_test:
      - {eval_time: 2m, alertname: MuseDown, exp_alerts: []}
      - {eval_time: 4m, alertname: MuseDown, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 7m, expr: 'count(ALERTS{alertname="MuseDown", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'muse_data_age_seconds', values: '1 30 1 61'}
    alert_rule_test:
      - {eval_time: 1m, alertname: MuseStaleData, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 3m, expr: 'count(ALERTS{alertname="MuseStaleData", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'muse_lag_seconds', values: '0x3 0.9 0x3 5x9'}
    alert_rule_test:
      - {eval_time: 5m, alertname: MuseLag, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 13m, expr: 'count(ALERTS{alertname="MuseLag", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'muse_detector_state{detector="H1", state="ready"}', values: '1 0 0 1 0x9'}
      - {series: 'muse_detector_state{detector="L1", state="ready"}', values: '1x13'}
    alert_rule_test:
      - {eval_time: 2m, alertname: MuseDetectorDown, exp_alerts: []}
      - {eval_time: 6m, alertname: MuseDetectorDown, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 10m, expr: 'count(ALERTS{alertname="MuseDetectorDown", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'muse_pass_fraction', values: '0.2x59 0.07x59 0.11x59'}
      - {series: 'muse_expected_pass_fraction', values: '0.05x180'}
      - {series: 'muse_livetime_seconds_total', values: '0+60x180'}
    alert_rule_test:
      - {eval_time: 50m, alertname: MusePassRateDrift, exp_alerts: []}
      - {eval_time: 110m, alertname: MusePassRateDrift, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 160m, expr: 'count(ALERTS{alertname="MusePassRateDrift", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'muse_pass_fraction', values: '0.02x120'}
      - {series: 'muse_expected_pass_fraction', values: '0.05x120'}
      - {series: 'muse_livetime_seconds_total', values: '0+60x120'}
    alert_rule_test:
      - {eval_time: 50m, alertname: MusePassRateDrift, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 100m, expr: 'count(ALERTS{alertname="MusePassRateDrift", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'muse_detector_lag_seconds{detector="H1"}', values: '0x10'}
      - {series: 'muse_detector_lag_seconds{detector="L1"}', values: '90x10'}
      - {series: 'muse_detector_lag_seconds{detector="V1"}', values: '7200x10'}
      - {series: 'muse_detector_state{detector="H1", state="ready"}', values: '1x10'}
      - {series: 'muse_detector_state{detector="L1", state="ready"}', values: '1x10'}
      - {series: 'muse_detector_state{detector="V1", state="ready"}', values: '0x10'}
    alert_rule_test:
      - {eval_time: 4m, alertname: MuseDetectorLate, exp_alerts: []}
      - eval_time: 6m
        alertname: MuseDetectorLate
        exp_alerts:
          - exp_labels: {detector: L1, severity: warning}
            exp_annotations: {summary: "L1 is over a minute behind the other detectors"}
  - interval: 1m
    input_series:
      - {series: 'muse_device_fault', values: '0 0 1 1'}
    alert_rule_test:
      - {eval_time: 1m, alertname: MuseDeviceFault, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 3m, expr: 'count(ALERTS{alertname="MuseDeviceFault", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'muse_notice_feed_down', values: '0 1 1 0 0 1x10'}
    alert_rule_test:
      - {eval_time: 2m, alertname: MuseNoticeFeedDown, exp_alerts: []}
      - {eval_time: 7m, alertname: MuseNoticeFeedDown, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 11m, expr: 'count(ALERTS{alertname="MuseNoticeFeedDown", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'muse_state_free_bytes', values: '5e9x3 1e9x9'}
    alert_rule_test:
      - {eval_time: 3m, alertname: MuseDiskLow, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 10m, expr: 'count(ALERTS{alertname="MuseDiskLow", alertstate="firing"})', exp_samples: [{value: 1}]}
  - interval: 1m
    input_series:
      - {series: 'muse_storage_fault', values: '0 0 1'}
    alert_rule_test:
      - {eval_time: 1m, alertname: MuseStorageFault, exp_alerts: []}
    promql_expr_test:
      - {eval_time: 2m, expr: 'count(ALERTS{alertname="MuseStorageFault", alertstate="firing"})', exp_samples: [{value: 1}]}
