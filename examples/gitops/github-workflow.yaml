# Goes in .github/workflows/. The runner needs belay and gh, and a way to the Talos API and to Temporal.
name: Upgrade

on:
  pull_request:
    paths: [upgrade.yaml]
  push:
    branches: [main]
    paths: [upgrade.yaml]

permissions:
  contents: read

jobs:
  plan:
    # A pull request from a fork gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - name: Comment the plan, and fail if it is refused
        env:
          TALOSCONFIG_TEXT: ${{ secrets.TALOSCONFIG }}
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: |
          dir=$(mktemp -d)
          trap 'rm -rf "$dir"' EXIT
          printf '%s\n' "$TALOSCONFIG_TEXT" > "$dir/talosconfig"
          status=0
          belay plan -f upgrade.yaml --talosconfig "$dir/talosconfig" -o markdown > "$dir/plan.md" || status=$?
          if [ -s "$dir/plan.md" ]; then
            gh pr comment "$PULL_REQUEST" --body-file "$dir/plan.md" --edit-last --create-if-none
          fi
          exit "$status"

  upgrade:
    if: github.event_name == 'push'
    runs-on: self-hosted
    # One at a time, so that an older merge cannot overtake a newer one.
    concurrency: upgrade
    timeout-minutes: 1440
    steps:
      - uses: actions/checkout@v4
      - name: Upgrade, and fail if it needs a person
        env:
          TEMPORAL_ADDRESS: ${{ vars.TEMPORAL_ADDRESS }}
          # Add TEMPORAL_API_KEY if your server takes one, and BELAY_TASK_QUEUE for a worker from the chart.
        run: |
          # With no address, belay would start a Temporal of its own, which ends with this job.
          belay upgrade -f upgrade.yaml --address "${TEMPORAL_ADDRESS:?}" --exit-on-blocked
