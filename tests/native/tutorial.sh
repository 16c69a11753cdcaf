#!/bin/bash
# tutorial.sh BUILD_DIRECTORY HOST: builds the tutorial's code against a moved installation, and runs it.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

blocks() { awk -v start="\`\`\`$1" '$0 == "```" { inside = 0 } inside; $0 == start { inside = 1 }' "$root/docs/tutorial.md"; }
blocks cpp >producer_consumer.cpp
blocks cmake >CMakeLists.txt
diff --ignore-blank-lines <(tail -n +2 "$root/examples/producer_consumer.cpp") producer_consumer.cpp

cmake --install "$1" --prefix first >/dev/null
mv first moved
cmake -G Ninja -B build -DCMAKE_PREFIX_PATH="$scratch/moved" >/dev/null
cmake --build build
"$root/tests/tools/expect" --once '^All 5000000 numbers arrived' -- \
    "$root/scripts/mpi-run" "$2" 2 "$root/tests/tools/as-member" "$scratch/build/producer_consumer" ADDRESS RANK

# The library needs no MPI, and exports only what its headers declare.
[[ $(readelf -d moved/lib/libfarside.so | grep -c 'NEEDED.*mpi') == 0 ]]
[[ $(nm --dynamic --defined-only --demangle --format=just-symbols moved/lib/libfarside.so |
    grep -cvE '^([a-z ]* for )?farside::(error$|(group|region|remote_region|request|chain)::)') == 0 ]]
