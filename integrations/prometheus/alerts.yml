groups:
  - name: runnerup
    rules:
      - alert: SuspiciousToolCalls
        # Over a fifth of at least 20 calls in an hour had a probability of 0.1 or less.
        expr: |
          sum by (job) (increase(tool_selection_called_probability_bucket{le="0.1"}[1h]))
            / sum by (job) (increase(tool_selection_called_probability_count[1h])) > 0.2
          and sum by (job) (increase(tool_selection_called_probability_count[1h])) >= 20
        for: 15m
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.job }}'s tool calls look wrong"
          description: To read them, run `runnerup report` with `--since 1h --html report.html`.
