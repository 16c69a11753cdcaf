#!/bin/bash
# command.sh BUILD_DIRECTORY SCENARIO: the farside command and its libraries, from a moved installation.
set -eu
trap 'echo "command.sh: line $LINENO failed."' ERR
build=$1 scenario=$2
here=$(dirname "$(realpath "$0")")
expect=$here/../tools/expect
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$build" --prefix "$scratch/first" >/dev/null
mv "$scratch/first" "$scratch/moved here"
farside="$scratch/moved here/bin/farside"
libraries="$scratch/moved here/lib/farside"

# A script gets Farside, and a program gets options that look like ours.
printf '#!/bin/sh\n"$@"\n' >"$scratch/job" && chmod +x "$scratch/job"
"$expect" --once 'rank 1 is served by shm' -- "$here/../../scripts/mpi-run" mpich4 2 "$farside" run "$scratch/job" "$scenario"
"$expect" --once '^--help run -- x$' -- "$farside" run -- sh -c 'echo "$@"' sh --help run -- x
"$expect" --once '^--version$' -- "$farside" run printf '%s\n' --version

# The program takes the command's place.
status=0 && "$farside" run sh -c 'exit 42' || status=$?
((status == 42))
[[ $(sh -c 'echo $$; exec "$0" run sh -c "echo \$\$"' "$farside" | uniq | wc -l) == 1 ]]
LD_PRELOAD=libm.so.6 "$expect" --once '^libm.so.6:libfarside_mpi.so$' -- "$farside" run "$farside" run printenv LD_PRELOAD

"$expect" --fails --once 'cannot run "no-such-program": No such file' -- "$farside" run no-such-program
"$expect" --fails --once 'name the program' -- "$farside" run
FARSIDE_ASSUME_HOST_MEMORY=maybe "$expect" --fails --once 'is "maybe". Set it to true or false' -- "$farside" run true
FARSIDE_RAILS=nosuch0 "$expect" --fails --once 'names "nosuch0".* It has .*lo' -- "$farside" run true
FARSIDE_TRANSPORT=tcp "$expect" --once '"FARSIDE_TRANSPORT" is not a setting.*FARSIDE_TRANSPORTS' -- "$farside" run true
FARSIDE_RAILS=rail1 "$expect" --once '^Host MPI: MPICH' --once 'rail0 +10.88.0.1/24 +not used' --once 'rail1 +10.88.1.1/24 +to the peers' \
    --once 'G2 .* native' --once 'G2 .* emulated' -- "$here/../../scripts/mpi-run" --hosts 2 --rails fast,fast mpich4 1 "$farside" info

# What Farside cannot reach runs on its host, and one line says why.
on_host=(--once '^farside:' --once 'rank 1 is served by host')
read -ra dependencies < <(pkg-config --static --libs-only-l mpich | sed 's/-lmpich//')
read -ra headers < <(pkg-config --cflags mpich)
cc "${headers[@]}" "$here/scenario.c" -l:libmpich.a "${dependencies[@]}" -s -o "$scratch/static"
"$expect" "${on_host[@]}" --once 'linked statically into' -- "$here/../../scripts/mpi-run" mpich4 2 "$farside" run "$scratch/static"
mv "$libraries/libfarside_mpich.so" "$scratch"
"$expect" "${on_host[@]}" --once 'not built for the mpich ABI' -- "$here/../../scripts/mpi-run" mpich4 2 "$farside" run "$scenario"
mv "$scratch/libfarside_mpich.so" "$libraries"
cc -shared -x c - -o "$scratch/libother.so" <<<'int PMPI_Get_library_version(void) { return 0; } int MPI_Finalize(void) { return 7; }'
cc -x c - -x none "$scratch/libother.so" -o "$scratch/other" <<<'int MPI_Finalize(void); int main(void) { return MPI_Finalize() - 7; }'
"$expect" --once '^farside:' --once 'libother.so has an ABI other than' -- "$here/../../scripts/mpi-run" mpich4 2 "$farside" run "$scratch/other"
"$expect" --fails --once 'cannot write statistics to ".*/no/such.json": No such file' -- "$farside" run --stats=no/such.json true

# Without its plug-ins it still runs, and says why it has no RDMA.
mkdir "$scratch/plug-ins" && mv "$libraries"/libfarside_{verbs,ofi}.so "$scratch/plug-ins"
"$expect" --once '^  verbs +not available: its plug-in cannot be loaded' --once '^  tcp +between hosts' -- "$farside" info
"$expect" --once 'rank 1 is served by tcp' \
    -- "$here/../../scripts/mpi-run" mpich4 2 env FARSIDE_TRANSPORTS=verbs,ofi,tcp "$farside" run "$scenario"

# Only the interface is exported, and no library but the C runtime's is needed.
symbols() { nm --dynamic --defined-only --format=just-symbols "$libraries/libfarside_$1.so"; }
needs() { readelf -d "$libraries/libfarside_$1.so" | grep NEEDED; }
symbols mpi | grep -x PMPI_Put
cxx_bindings='MPII_(Errhandler_set_cxx|Keyval_set_proxy)$|ompi_cxx_(attr_create_keyval|errhandler_create)_win$'
[[ $(symbols mpi | grep -cviE "^((p?mpi[xr]?|farside)_|$cxx_bindings)") == 0 ]]
for name in mpi openmpi mpich; do
    [[ $name == mpi || $(symbols $name) == farside_entry_point ]]
    [[ $(needs $name | grep -cvE 'libc\.|libm\.|libgcc_s|ld-linux') == 0 ]]
done
