groups:
  - name: resptap
    rules:
      - alert: RedisCriticalFinding
        expr: resptap_findings_active{severity="critical"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }}"
          description: resptap's log names the subject and the remedy, and its incident folder has the minute around it.

      - alert: RedisHotKey
        expr: sum by (instance, job, kind) (resptap_findings_active{kind=~"hot-(read|write)-key", severity!="notice"}) > 0
        labels:
          severity: warning
        annotations:
          summary: "One key helps to fill the server on {{ $labels.instance }}"
          description: resptap's log names the key and the remedy.

      # A rise is measured against the last minute, so it ends although the misses go on.
      - alert: RedisMissesRose
        expr: resptap_findings_active{kind="miss-rise", severity="warning"} > 0
        for: 20s
        labels:
          severity: warning
        annotations:
          summary: "Misses have jumped on {{ $labels.instance }}"
          description: resptap's log names the pattern. resptap_pattern_misses_total shows whether they go on.

      - alert: RedisLastingFinding
        expr: resptap_findings_active{kind!~"hot-(read|write)-key|errors|miss-rise", severity="warning"} > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }} for two minutes"
          description: resptap's log names the subject and the remedy.

      - alert: RedisLittleHeadroom
        expr: rate(resptap_server_time_seconds_total[5m]) > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }} is about {{ $value | humanizePercentage }} busy"
          description: resptap_command_server_time_seconds_total shows what fills it.

      - alert: RedisSlowReplies
        expr: histogram_quantile(0.99, sum by (instance, job, server, le) (rate(resptap_latency_seconds_bucket[5m]))) > 0.025
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "p99 on {{ $labels.server }} is {{ $value | humanizeDuration }}"

      - alert: RedisErrorReplies
        expr: resptap_findings_active{kind="errors", severity="warning"} > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Commands keep failing on {{ $labels.instance }}"
          description: resptap's log names the code, the clients and the remedy.

      - alert: ResptapDropsPackets
        expr: rate(resptap_dropped_packets_total[5m]) > 0.01 * rate(resptap_packets_total[5m])
        for: 5m
        labels:
          severity: info
        annotations:
          summary: "resptap on {{ $labels.instance }} cannot keep up, so its counts are too low"
          description: Raise --buffer and --memory, or use --sample.
