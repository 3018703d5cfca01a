#!/usr/bin/env bash
# Rewrites servers.json from the COMMAND replies of real servers. The first server to name a command defines it,
# and subcommands are the union of all.
#
#   micromamba create -y -p /tmp/redis -c conda-forge redis-server
#   micromamba create -y -p /tmp/valkey -c conda-forge valkey-server
#   src/command/generate.sh /tmp/redis/bin/redis-server /tmp/valkey/bin/valkey-server
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

describe() {
  "$@" --port 0 --unixsocket "$scratch/socket" --dir "$scratch" >/dev/null &
  for _ in $(seq 100); do [ -S "$scratch/socket" ] || sleep 0.1; done
  redis-cli -s "$scratch/socket" --json COMMAND
  kill $! && wait $!
}

for server in "$@"; do
  "$server" --version >&2
  touch "$scratch/sentinel.conf"
  describe "$server" --save ''
  describe "$server" "$scratch/sentinel.conf" --sentinel
done | jq -rs '
  def only($wanted): map(select(IN($wanted[])));
  [.[][] | ., .[9][]] | map(.[0] |= ascii_downcase) | unique_by(.[0])
  | map([.[0], .[1], (.[2] | only(["readonly", "write", "blocking", "fast"])), .[3], .[4], .[5], [], [],
         (.[8] | map(del(.notes) | .flags |= only(["RO", "not_key"])))] | tojson)
  | "[\n" + join(",\n") + "\n]"' >"$(dirname "$0")/servers.json"
