#!/usr/bin/env bash
# Draws the README's pictures with a release build, or with $RESPTAP. Needs chromium, tmux and aha.
set -euo pipefail
cd "$(dirname "$0")/.."
resptap=${RESPTAP:-target/release/resptap}
work=$(mktemp -d)
terminal=(tmux -u -S "$work/socket")
trap '"${terminal[@]}" kill-server; rm -r "$work"' EXIT

shoot() {
  chromium --headless --no-sandbox --disable-background-networking --hide-scrollbars --user-data-dir="$work/profile" \
    --window-size="$2" --screenshot="docs/$1.png" "$work/$1.html" 2>/dev/null
}

"${terminal[@]}" new-session -d -x 100 -y 20 "$resptap live --replay fixtures/incident.pcap.zst"
until "${terminal[@]}" capture-pane -p | grep -q 'stall KEYS.*hot-read-key'; do sleep 0.2; done
{
  echo '<meta charset="utf-8"><body style="background: black; color: white"><pre style="font: 14px/1.25 DejaVu Sans Mono">'
  "${terminal[@]}" capture-pane -pe | aha --black --no-header
} >"$work/live.html"
shoot live 864,368

"$resptap" analyze fixtures/incident.pcap.zst -o "$work/report.html"
shoot report 1280,1287
