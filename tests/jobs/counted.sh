#!/bin/bash
# counted.sh HOST FARSIDE PROGRAM: checks the statistics of counted.c, on one host and on two.
# shellcheck disable=SC2016 # The variables are jq's.
set -eu
trap 'echo "counted.sh: line $LINENO failed."' ERR
host=$1 farside=$2 program=$3
here=$(dirname "$(realpath "$0")")
expect=$here/../tools/expect job=$here/../../scripts/mpi-run
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
holds() { jq --exit-status "$1" "all of it.json" >/dev/null; }

"$expect" --once '^farside: statistics of 3 ranks' --once '^Window 1 "a\\"b\\\\\{\}%s\\n\\x1b\[31m.*": created, 3 ranks, shm$' \
    --some '^  put +4500 .* 35.2 KB  100% to 8 B$' --once 'faster from MPI_Win_allocate' --once '^Other windows \(1097\)' \
    -- "$job" "$host" 3 "$farside" run "--stats=all of it.json" "$program"
holds '.ranks == 3 and .rails == [] and ([.windows[].count] | add) == 1102 and (.windows | length) == 1003'
holds '.windows[0].name == "a\"b\\{}%s\n\u001b[31m\ufffd" and .windows[1].name == ""'
holds '.windows[:2] | all(.count == 1 and (.operations | map_values([.calls, .bytes, .calls_by_size])) == {
    put: [4500, 36000, [4500, 0, 0, 0, 0, 0]], get: [6, 6291480, [3, 0, 0, 0, 0, 3]],
    accumulate: [3, 2400, [0, 0, 3, 0, 0, 0]], atomic: [3, 24, [3, 0, 0, 0, 0, 0]]})'
holds '.windows[:2] | all(.waits | .flush.calls == 4500 and .flush.seconds > 0 and .lock.calls == 3 and .fence.calls == 0)'
holds '[.windows[:2][] | [.paths[].calls]] == [[0, 4512, 0], [4512, 0, 0]]'
holds '.windows[0].waits.request.calls >= 3 and (.windows[1:] | all(.waits.request.calls == 0))'
holds '(.windows[0].advice | any(test("Start several"))) and .windows[1].advice == []'

"$expect" --once '^Rail rail0: ' --once '^Rail rail1: ' --never 'MPI_Win_allocate' \
    -- "$job" --hosts 2 --rails fast,fast "$host" 2 "$farside" run "--stats=all of it.json" "$program"
holds '.windows[0].paths.network.calls == 3008 and ([.rails[].striped_bytes] | add) == 4 * 2097152'

"$expect" --fails --some 'only one keeps statistics' -- "$job" "$host" 1 "$farside" run --stats "$program" : -n 1 "$farside" run "$program"
