#!/bin/bash
# killed.sh COMMAND...: runs inside a job's namespaces, and checks that the launcher's failed job leaves
# nothing of Farside's behind.
set -u
"$@" && exit 1
for _ in {1..100}; do
    holders=$(grep -l memfd:farside- /proc/[0-9]*/maps 2>/dev/null)
    [[ -z $holders ]] && break
    sleep 0.1
done
[[ -z $holders && -z $(find /dev/shm -iname '*farside*') ]] && echo "nothing is left"
