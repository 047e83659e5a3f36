#!/usr/bin/env bash
# Fills a real disk under a running server: tests/full-disk.sh BINARY
set -euo pipefail
if [[ -z ${INSIDE:-} ]]; then
  # The tmpfs lives in a mount namespace of its own, and goes with it.
  INSIDE=1 exec unshare --map-root-user --mount "$0" "$(realpath "$1")"
fi

binary=$1
scratch=$(mktemp -d)
disk=$scratch/disk
mkdir "$disk"
mount -t tmpfs -o size=40m tmpfs "$disk"
trap 'kill "$server"; wait; umount "$disk"; rm -r "$scratch"' EXIT

start() {
  : >"$scratch/out"
  "$binary" serve --listen 127.0.0.1:0 --data-dir "$disk/data" >"$scratch/out" 2>>"$scratch/log" &
  server=$!
  until url=$(grep -o 'http://.*' "$scratch/out"); do
    kill -0 "$server" || { cat "$scratch/log"; exit 1; }
    sleep 0.05
  done
}
# expect STATUS WHAT PATH [CURL ARGUMENT...]
expect() {
  local status
  status=$(curl -s --noproxy '*' -o "$scratch/body" -w '%{http_code}' "$url$3" "${@:4}")
  [[ $status == "$1" ]] || { echo "FAILED: $2: $status $(cat "$scratch/body")"; exit 1; }
  echo "ok: $2"
}
run_job() {
  expect 202 "$1" /v1/jobs -d "@$scratch/spec"
  job=/v1/jobs/$(jq -r .id "$scratch/body")
  expect 200 "it ends" "$job?wait=30"
  expect 200 "it has a manifest" "$job/splits"
}
fill() { cat /dev/zero >>"$disk/filler" 2>/dev/null || true; }

jq -n '{files: [range(4000) | {path: "/\(.)/\("x" * 1000)", length: 1}]}' >"$scratch/spec"
start
run_job "a job is accepted"
old=$job
cp "$scratch/body" "$scratch/manifest"
run_job "so is another"

fill
truncate --size=-1900K "$disk/filler"
expect 507 "the server stops short of filling the disk itself" /v1/jobs -d '{"files": []}'
expect 204 "so it can still delete a job" "$job" -X DELETE
sleep 2
expect 202 "which makes room for another" /v1/jobs -d '{"files": []}'

fill
expect 507 "a disk that something else has filled refuses a job" /v1/jobs -d "@$scratch/spec"
expect 507 "and a small one" /v1/jobs -d '{"files": []}'
expect 503 "the server is not ready" /readyz
expect 200 "it still plans" /v1/plan -d "@$scratch/spec"
expect 200 "it serves an old job" "$old/splits"
cmp "$scratch/body" "$scratch/manifest"

kill -9 "$server"
wait "$server" 2>/dev/null || true
fill
start
expect 200 "it starts on a full disk, and serves the old job" "$old/splits"
cmp "$scratch/body" "$scratch/manifest"

rm "$disk/filler"
expect 200 "with room it is ready again" /readyz
run_job "and accepts jobs"
