rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  # Two workers report the same run, which blocks in its third minute while a node reboots.
  - interval: 1m
    input_series:
      - { series: 'belay_upgrade_state{cluster="prod",state="blocked",instance="a"}', values: 0 0 1+0x30 }
      - { series: 'belay_upgrade_state{cluster="prod",state="blocked",instance="b"}', values: 0 0 1+0x30 }
      - { series: 'belay_upgrade_blocked_seconds{cluster="prod",instance="a"}', values: 0 0 0+60x30 }
      - { series: 'belay_upgrade_nodes{cluster="prod",step="rebooting",instance="a"}', values: 1+0x32 }
    alert_rule_test:
      - { eval_time: 6m, alertname: BelayUpgradeBlocked, exp_alerts: [] }
      - eval_time: 8m
        alertname: BelayUpgradeBlocked
        exp_alerts:
          - exp_labels: { cluster: prod, severity: warning }
            exp_annotations:
              summary: The upgrade of prod is blocked.
              description: "The cause and its remedy: belay status prod"
      - { eval_time: 10m, alertname: BelayNodeStuck, exp_alerts: [] }
      - eval_time: 20m
        alertname: BelayNodeStuck
        exp_alerts:
          - exp_labels: { cluster: prod, step: rebooting, severity: critical }
            exp_annotations:
              summary: A node of prod is stuck rebooting, and may be down.
              description: "The cause and its remedy: belay status prod"

  # One worker of two is enough.
  - interval: 1m
    input_series:
      - { series: 'up{job="belay",instance="a"}', values: 0+0x40 }
      - { series: 'up{job="belay",instance="b"}', values: 1+0x19 0+0x20 }
    alert_rule_test:
      - { eval_time: 19m, alertname: BelayWorkerDown, exp_alerts: [] }
      - eval_time: 35m
        alertname: BelayWorkerDown
        exp_alerts:
          - exp_labels: { job: belay, severity: warning }
            exp_annotations:
              summary: No worker of belay is up.
              description: An open upgrade stands still, perhaps with a node cordoned, until a worker is back.
