#!/bin/bash
# bench.sh COMMAND...: checks each output of the command, which runs `farside bench`.
set -euo pipefail
trap 'echo "bench.sh: line $LINENO failed."' ERR
expect=$(dirname "$0")/../tools/expect
chart=$(mktemp)
trap 'rm -f "$chart"' EXIT
"$expect" --once '^Geometric mean of' --never WRONG --some '^farside bench: +0% done, now timing created' \
    -- "$@" --rounds 3 --flavors Created,native-registered --sizes 1KB --chart "$chart"
/usr/bin/python3 -c 'import sys, xml.etree.ElementTree as svg; print(*svg.parse(sys.argv[1]).getroot().itertext())' "$chart" |
    grep -cE '^ *[0-9.]+x *$' | grep -E '^[12][0-9]$'
# Open MPI 4 itself gets one of these wrong.
"$expect" --once '^Geometric mean of' --never 'WRONG +-$' \
    -- "$@" --sweep --rounds 1 --flavors created --only 'of 100 ' --only '6x6x6' --only 'of 1000 double_int' --only 'LOR of' \
    --only 'Rget_accumulate of 104' --only 'swap of short' --only 'fence, Get of 8000' --only 'Recv, Put of 100000'
"$expect" --once '^Threads: 2, Get of 8000 ' --never WRONG \
    -- "$@" --sweep --threads 2 --rounds 1 --flavors shared --only 'Get of 8000 ' --skip-host
# The command's one argument 2 is its number of ranks.
crowd=()
for word; do [[ $word == 2 ]] && crowd+=(3) || crowd+=("$word"); done
"$expect" --once '^Crowd: ' --never WRONG -- "${crowd[@]}" --sweep --rounds 1 --flavors allocated --only ring --skip-host
"$@" --rounds 5 --flavors allocated --only 'small put' --json |
    jq --exit-status '(.host | test("MPI")) and (.results | any(.flavor == "allocated" and .host.ns > 0 and .farside.ns > 0))'
