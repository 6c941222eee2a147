# Prometheus alert rules for Belay's worker. Every worker on a task queue reports the same runs, hence max by cluster.
# BelayWorkerDown expects a scrape job whose name contains "belay".
groups:
  - name: belay
    rules:
      - alert: BelayUpgradeBlocked
        expr: max by (cluster) (belay_upgrade_state{state="blocked"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The upgrade of {{ $labels.cluster }} is blocked.
          description: "The cause and its remedy: belay status {{ $labels.cluster }}"

      - alert: BelayNodeStuck
        expr: max by (cluster, step) (belay_upgrade_nodes{step=~"installing|rebooting|verifying"}) > 0
          and on (cluster) max by (cluster) (belay_upgrade_blocked_seconds) > 900
        labels:
          severity: critical
        annotations:
          summary: A node of {{ $labels.cluster }} is stuck {{ $labels.step }}, and may be down.
          description: "The cause and its remedy: belay status {{ $labels.cluster }}"

      - alert: BelayUpgradeLeftPaused
        expr: max by (cluster) (belay_upgrade_state{state="paused"}) == 1
        for: 24h
        labels:
          severity: info
        annotations:
          summary: The upgrade of {{ $labels.cluster }} has been paused for a day.
          description: "The cluster may be on mixed versions. Carry on with: belay resume {{ $labels.cluster }}"

      - alert: BelayCannotReadRuns
        expr: max by (job) (belay_scrape_success) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No worker of {{ $labels.job }} can read its runs from Temporal.
          description: Upgrades may stand still, and the other alerts cannot fire. Look at Temporal and at /readyz.

      - alert: BelayWorkerDown
        expr: max by (job) (up{job=~".*belay.*"}) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No worker of {{ $labels.job }} is up.
          description: An open upgrade stands still, perhaps with a node cordoned, until a worker is back.
