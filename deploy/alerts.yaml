# Prometheus alert rules. Add this file to `rule_files`, and scrape each replica's --metrics-listen
# under the job name `subtarget`. `promtool test rules alerts.test.yaml` checks it.
groups:
  - name: subtarget
    rules:
      - alert: SubtargetUnsoundVerdicts
        expr: sum by (code) (increase(subtarget_unsound_verdicts_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Builds are stopped by {{ $labels.code }}.
          description: The log's "unsound verdict" lines have the job, the files and the key.

      - alert: SubtargetReplicaDown
        expr: up{job="subtarget"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SubtargetDown
        expr: absent(up{job="subtarget"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica answers.

      # FAILED_PRECONDITION only tells a client to upload, and most other codes are the caller's fault.
      - alert: SubtargetCallsFail
        expr: |
          sum by (instance) (rate(subtarget_calls_total{code=~"INTERNAL|UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
            / sum by (instance) (rate(subtarget_calls_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} fails more than one call in twenty."

      - alert: SubtargetOverloaded
        expr: rate(subtarget_shed_calls_total[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps turning calls away. Add memory or a replica."

      - alert: SubtargetDiskNotWritable
        expr: subtarget_disk_writable == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store."

      - alert: SubtargetStoreDamaged
        expr: |
          increase(subtarget_damaged_generations_total[1h]) + increase(subtarget_damaged_values_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} found damaged entries. Check its disk."

      - alert: SubtargetSharedCacheDown
        expr: subtarget_shared_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach Valkey, so replicas share nothing."

      - alert: SubtargetCasFails
        expr: rate(subtarget_cas_blobs_total{outcome="failed"}[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot fetch from the CAS. Its log says why."
