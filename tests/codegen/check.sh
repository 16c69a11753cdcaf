#!/bin/bash
# check.sh aarch64|x86_64 [COMPILER_OPTION...]
# Compiles probes.cpp, and checks that each probe has the barriers that it needs and no others.
set -euo pipefail
architecture=$1
shift
here=$(dirname "$(realpath "$0")")
object=$(mktemp)
trap 'rm -f "$object"' EXIT
"$architecture-linux-gnu-g++" -std=c++20 -O2 -fPIC -fvisibility=hidden -fno-tree-slp-vectorize -Wno-psabi \
    -I "$here/../../src" -I "$here/../../include" "$@" -c "$here/probes.cpp" -o "$object"

# These turn a listing into one word for each instruction that matters. Any other call is a word too, since it
# could hide a barrier.
steps_on_aarch64() {
    awk '/\[sp/ { next }
         $1 == "dmb" || $1 == "dsb" { print $1 "_" $2; next }
         $1 == "bl" && $2 ~ /^<__aarch64_/ { gsub(/<__aarch64_|>/, "", $2); print $2; next }
         $1 ~ /^(bl|blr|br)$/ || /R_AARCH64_JUMP26/ { print "call"; next }
         $1 ~ /^ldap?r/ { print "load_acquire"; next }
         $1 ~ /^stlr/ { print "store_release"; next }
         $1 ~ /^ld/ { print "load"; next }
         $1 ~ /^stu?rb$/ { print "store_byte"; next }
         $1 ~ /^st/ { print "store" }'
}
steps_on_x86_64() {
    # An xchg with memory is locked with no prefix. One of registers is padding.
    awk '$1 == "lock" || $1 ~ /^xchg/ && /\(/ { print "locked"; next }
         $1 ~ /^[lms]fence$/ { print $1; next }
         /R_X86_64_PLT32/ || $1 ~ /^call/ { print "call" }'
}

status=0
# probe NAME PATTERN: the words of its steps, each with a space after it, must match the whole pattern.
probe() {
    local listing steps
    listing=$("$architecture-linux-gnu-objdump" --disassemble="$1" --reloc --no-addresses --no-show-raw-insn "$object")
    [[ $listing == *"<$1>:"* ]] || { echo "There is no probe $1." && exit 2; }
    steps=$(if [[ $architecture == aarch64 ]]; then steps_on_aarch64; else steps_on_x86_64; fi <<<"$listing" | tr '\n' ' ')
    if [[ $steps =~ ^($2)$ ]]; then
        echo "right: $1 has '$steps'"
    else
        echo "wrong: $1 has '$steps' and needs '$2'" && status=1
    fi
}

if [[ $architecture == aarch64 ]]; then
    plain='(load |store |store_byte )*'
    probe put_word 'load store '
    probe put_bytes '(load |store )+'
    probe get_word 'dmb_ishld load store '
    probe get_bytes 'dmb_ishld (load |store )+'
    probe read_atomically 'load_acquire store '
    probe put_strongly '(load |store )+dmb_ish (load )?store_byte '
    probe add_to_counter 'ldadd8_rel '
    probe read_counter 'load_acquire '
    probe take_counter 'swp8_acq '
    # One is on the branch for stores, and one on that for loads alone. Counting shows the loss of either.
    probe flush_after_store "${plain}dmb_ish ${plain}dmb_ish $plain"
else
    for name in put_word put_bytes get_word get_bytes read_atomically put_strongly read_counter; do
        probe "$name" ''
    done
    for name in add_to_counter take_counter flush_after_store; do
        probe "$name" 'locked '
    done
fi
exit $status
