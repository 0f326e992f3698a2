# For 'promtool test rules'. All is well for ten minutes, and then nothing is.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="lockstep"}', values: 1x10 0x10}
      - {series: 'lockstep_service_host_up{host="a"}', values: 1x10 0x10}
      - {series: 'lockstep_service_schedule_passing{schedule="filer"}', values: 1x10 0x10}
      - {series: 'lockstep_service_schedule_steady{schedule="filer"}', values: 1x10 0x10}
      - {series: 'lockstep_service_schedule_on_time{schedule="filer"}', values: 1x10 0x10}
      - {series: 'lockstep_service_host_file_readable', values: 1x10 0x10}
    alert_rule_test:
      - {alertname: LockstepServiceDown, eval_time: 10m}
      - alertname: LockstepServiceDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: lockstep}
            exp_annotations:
              summary: "The Lockstep service does not answer."
      - {alertname: LockstepHostDown, eval_time: 10m}
      - alertname: LockstepHostDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, host: a}
            exp_annotations:
              summary: "The host a is down."
      - {alertname: LockstepScheduleFailing, eval_time: 10m}
      - alertname: LockstepScheduleFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, schedule: filer}
            exp_annotations:
              summary: "The latest run of the schedule filer failed, or did not pass its checks."
      - {alertname: LockstepFigureWorse, eval_time: 10m}
      - alertname: LockstepFigureWorse
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, schedule: filer}
            exp_annotations:
              summary: "A figure of the schedule filer is worse than it was."
      - {alertname: LockstepScheduleMissed, eval_time: 10m}
      - alertname: LockstepScheduleMissed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, schedule: filer}
            exp_annotations:
              summary: "The schedule filer missed its turn."
      - {alertname: LockstepHostFileUnreadable, eval_time: 10m}
      - alertname: LockstepHostFileUnreadable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The Lockstep service cannot read its host file."
