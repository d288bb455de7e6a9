groups:
  - name: muse
    rules:
      - alert: MuseSignificantTrigger
        # The second clause covers a trigger that preceded a new daemon's first scrape.
        expr: >-
          increase(muse_significant_triggers_total[10m]) > 0
          or (muse_significant_triggers_total > 0 unless muse_significant_triggers_total offset 10m)
        labels: {severity: page}
        annotations: {summary: "A trigger has become significant; see the dashboard"}

      - alert: MuseDown
        expr: up{job="muse"} == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The daemon does not respond"}

      - alert: MuseStaleData
        expr: muse_data_age_seconds > 60
        labels: {severity: page}
        annotations: {summary: "No frame has been searched for over a minute"}

      - alert: MuseLag
        # The median ignores the single max_wait delay when a frame is missing.
        expr: quantile_over_time(0.5, muse_lag_seconds[2m]) > 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Triggers lag their frames by over a second"}

      - alert: MuseDetectorLate
        # Half of the default max_lag, beyond which the detector is no longer searched.
        expr: muse_detector_lag_seconds > 60 and on (job, instance, detector) muse_detector_state{state="ready"} == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.detector }} is over a minute behind the other detectors"}

      - alert: MuseDetectorDown
        expr: muse_detector_state{state="ready"} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.detector }} has not been searched for five minutes"}

      - alert: MusePassRateDrift
        # With under an hour of livetime, the variance of the pass fraction is too high to alert on.
        expr: abs(log2(muse_pass_fraction / muse_expected_pass_fraction)) > 1 and muse_livetime_seconds_total > 3600
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The fraction of windows above the threshold differs from the calibration by over a factor of two"}

      - alert: MuseNoticeFeedDown
        expr: muse_notice_feed_down == 1
        for: 5m
        labels: {severity: page}
        annotations: {summary: "No neutrino notices can be received; see notice_feed in /status"}

      - alert: MuseDeviceFault
        expr: muse_device_fault == 1
        labels: {severity: warning}
        annotations: {summary: "CUDA has failed, and the search is on the CPU; see device_fault in /status"}

      - alert: MuseDiskLow
        expr: muse_state_free_bytes < 2e9
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The state directory's disk has under 2 GB free"}

      - alert: MuseStorageFault
        expr: muse_storage_fault == 1
        labels: {severity: page}
        annotations: {summary: "Results cannot be written and are buffered in memory"}
