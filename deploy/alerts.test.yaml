# Replica a is healthy and replica b has every fault.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="subtarget",instance="a"}', values: 1x30 }
      - { series: 'up{job="subtarget",instance="b"}', values: 0x30 }
      - { series: 'subtarget_unsound_verdicts_total{code="exceeds-baseline",instance="a"}', values: 0x30 }
      - { series: 'subtarget_unsound_verdicts_total{code="exceeds-baseline",instance="b"}', values: 0x10 1x20 }
      - { series: 'subtarget_unsound_verdicts_total{code="abi-mismatch",instance="a"}', values: 3x30 }
      - { series: 'subtarget_unsound_verdicts_total{code="abi-mismatch",instance="b"}', values: 0x30 }
      - { series: 'subtarget_calls_total{code="FAILED_PRECONDITION",instance="a"}', values: 0+9x30 }
      - { series: 'subtarget_calls_total{code="FAILED_PRECONDITION",instance="b"}', values: 0+9x30 }
      - { series: 'subtarget_calls_total{code="INTERNAL",instance="a"}', values: 0x30 }
      - { series: 'subtarget_calls_total{code="INTERNAL",instance="b"}', values: 0+1x30 }
      - { series: 'subtarget_shed_calls_total{instance="a"}', values: 5x30 }
      - { series: 'subtarget_shed_calls_total{instance="b"}', values: 0+1x30 }
      - { series: 'subtarget_disk_writable{instance="a"}', values: 1x30 }
      - { series: 'subtarget_disk_writable{instance="b"}', values: 0x30 }
      - { series: 'subtarget_damaged_generations_total{instance="a"}', values: 0x30 }
      - { series: 'subtarget_damaged_generations_total{instance="b"}', values: 0x30 }
      - { series: 'subtarget_damaged_values_total{instance="a"}', values: 0x30 }
      - { series: 'subtarget_damaged_values_total{instance="b"}', values: 0x10 1x20 }
      - { series: 'subtarget_shared_up{instance="a"}', values: 1x30 }
      - { series: 'subtarget_shared_up{instance="b"}', values: 0x30 }
      - { series: 'subtarget_cas_blobs_total{outcome="failed",instance="a"}', values: 0x30 }
      - { series: 'subtarget_cas_blobs_total{outcome="failed",instance="b"}', values: 0+1x30 }
    alert_rule_test:
      - alertname: SubtargetUnsoundVerdicts
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, code: exceeds-baseline }
            exp_annotations:
              summary: Builds are stopped by exceeds-baseline.
              description: The log's "unsound verdict" lines have the job, the files and the key.
      - { alertname: SubtargetUnsoundVerdicts, eval_time: 30m, exp_alerts: [] }
      - { alertname: SubtargetDown, eval_time: 20m, exp_alerts: [] }
      - alertname: SubtargetDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No replica answers. }
      - alertname: SubtargetReplicaDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b, job: subtarget }
            exp_annotations: { summary: "b does not answer." }
      - alertname: SubtargetCallsFail
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: "b fails more than one call in twenty." }
      - alertname: SubtargetOverloaded
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: "b keeps turning calls away. Add memory or a replica." }
      - alertname: SubtargetDiskNotWritable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: "b cannot write to its store." }
      - alertname: SubtargetStoreDamaged
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: "b found damaged entries. Check its disk." }
      - alertname: SubtargetSharedCacheDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: "b cannot reach Valkey, so replicas share nothing." }
      - alertname: SubtargetCasFails
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b, outcome: failed }
            exp_annotations: { summary: "b cannot fetch from the CAS. Its log says why." }
