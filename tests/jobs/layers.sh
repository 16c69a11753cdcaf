#!/bin/bash
# layers.sh SOURCE_DIRECTORY: each layer includes only itself and those before it.
set -euo pipefail
cd "$1"
layers=(base data transport agent engine window native mpi cli)
status=0
refuse() {
    if grep -rnE "$2" "$1"; then echo "$1 must not include that." && status=1; fi
}
for directory in */; do
    [[ " ${layers[*]} " == *" ${directory%/} "* ]] || { echo "$directory is not a layer." && status=1; }
done
for ((at = 0; at < ${#layers[@]}; at++)); do
    for later in "${layers[@]:at+1}"; do refuse "${layers[at]}" "#include \"$later/"; done
    refuse "${layers[at]}" '#include "\.\.'
    [[ ${layers[at]} == mpi ]] || refuse "${layers[at]}" '#include <mpi\.h>'
done
# The two front doors know nothing of each other, and the public headers nothing of the engine.
refuse mpi '#include "native/'
refuse ../include '#include "'
# The agent protocol knows transports only by their contract.
refuse agent '#include "transport/.*/'
exit $status
