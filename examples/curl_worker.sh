#!/usr/bin/env bash
# One worker of a Kubernetes indexed job. It pipes each range of its split into COMMAND:
#
#   JOB_COMPLETION_INDEX=3 curl_worker.sh SERVER JOB_ID COMMAND...
#
# The job must be aligned (planned with `records`), so that a range holds whole records. Compressed
# ranges arrive as plain text. If the files have a header, plan with `standalone`: every range then
# starts with it, whether or not its file is compressed.
set -euo pipefail

split="${1:?server}/v1/jobs/${2:?job id}/splits/${JOB_COMPLETION_INDEX:?}"
: "${3:?command}"
shift 2

fetch() {
  # The token goes by standard input, since other users can see a command line.
  printf '%s' "${SPLITPLAN_TOKEN:+Authorization: Bearer $SPLITPLAN_TOKEN}" |
    curl --silent --show-error --fail --retry 5 --header @- "$1"
}

ranges=$(fetch "$split" | jq '.ranges | length')
for ((range = 0; range < ranges; range++)); do
  fetch "$split/ranges/$range/data?decompress=true" | "$@"
done
