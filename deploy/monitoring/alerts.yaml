# Prometheus alert rules for 'lockstep serve', which is scraped as the job "lockstep".
groups:
  - name: lockstep
    rules:
      - alert: LockstepServiceDown
        expr: up{job="lockstep"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The Lockstep service does not answer."
      - alert: LockstepHostDown
        expr: lockstep_service_host_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The host {{ $labels.host }} is down."
      - alert: LockstepScheduleFailing
        expr: lockstep_service_schedule_passing == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The latest run of the schedule {{ $labels.schedule }} failed, or did not pass its checks."
      - alert: LockstepFigureWorse
        expr: lockstep_service_schedule_steady == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A figure of the schedule {{ $labels.schedule }} is worse than it was."
      - alert: LockstepScheduleMissed
        expr: lockstep_service_schedule_on_time == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The schedule {{ $labels.schedule }} missed its turn."
      - alert: LockstepHostFileUnreadable
        expr: lockstep_service_host_file_readable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The Lockstep service cannot read its host file."
