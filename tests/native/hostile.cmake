# The suite again, linked with the engine itself, so that it can count posts and take mechanisms away.
add_executable(engine_tests counts_test.cpp litmus_test.cpp tested_network.cpp)
target_link_libraries(engine_tests PRIVATE native_suite farside_native farside_core)

function(hostile_test name network ranks filter)
    farside_test(hostile/${name} ${ARGN} ${shm} ${ranks} env FARSIDE_HOSTILE=${network}
        ${member} $<TARGET_FILE:engine_tests> ADDRESS RANK ${ranks} --gtest_filter=${filter})
endfunction()

set(whole_suite -Loss.*:*Counts.*:StoreBuffer.*:Rendezvous.*)
hostile_test(native/infiniband 1,infiniband 2 ${whole_suite})
if(FARSIDE_SANITIZE)
    return()
endif()

foreach(profile iwarp unordered coherent send_only)
    hostile_test(native/${profile} 2,${profile} 2 ${whole_suite})
endforeach()
foreach(trait kind early_completion scrambled_bytes late_sources passing_reads early_completion,weak_reads no_order
        early_completion,no_order rails adapter_atomics no_immediates no_atomics no_rdma small_limits)
    hostile_test(alone/${trait} 3,${trait} 2 Litmus.*:*G4The*/Registered:*G5*/Registered:*G2An*/Allocated:*Stale*/Registered)
endforeach()
foreach(network kind early_completion,rails early_completion,weak_reads scrambled_bytes,adapter_atomics
        early_completion,scrambled_bytes,rails,adapter_atomics no_immediates,no_atomics)
    hostile_test(counts/${network} 4,${network} 2 *Counts.*)
endforeach()
foreach(profile infiniband coherent iwarp)
    farside_test(hostile/neighbours/${profile} ${tcp} 3 env FARSIDE_HOSTILE=5,${profile},between_hosts
        ${member} $<TARGET_FILE:engine_tests> ADDRESS RANK 3 --gtest_filter=*G2*)
endforeach()
foreach(profile infiniband iwarp unordered coherent send_only)
    foreach(test ADead AMemberThatHasLeft)
        hostile_test(loss/${profile}/${test} 6,${profile} 2 Loss.${test}* env FARSIDE_TIMEOUT=2)
    endforeach()
endforeach()
foreach(profile infiniband unordered)  # It spends seconds on deadlines.
    hostile_test(loss/${profile}/EveryWait 6,${profile} 2 Loss.EveryWait* env FARSIDE_TIMEOUT=2)
endforeach()
hostile_test(on_shared_memory off 2 StoreBuffer.*:*Adapter*)

# litmus(GUARANTEE MECHANISM SIGN NETWORK RANKS FILTER): it passes, and without the mechanism it fails with that sign.
function(litmus guarantee mechanism sign network ranks filter)
    hostile_test(${guarantee} ${network} ${ranks} ${filter})
    hostile_test(${guarantee}/without_${mechanism} ${network} ${ranks} ${filter}
        ${expect} --may-fail --some "${sign}" -- env TEST_WITHOUT=${mechanism})
endfunction()

litmus(G1 read_back "old data" 7,infiniband 3 Litmus.G1*)
litmus(G2 one_adapter "lost updates" 7,infiniband 2 *G2AnAdapters*/Allocated)
litmus(G3 fence "both missed|It takes two cores" off 2 StoreBuffer.*)
litmus(G4 last_byte_apart "is_whole" 7,infiniband 2 *G4TheLast*/Registered)
litmus(G5 wait_for_writes "is_whole" 7,unordered 2 *G5ANotificationFollowsItsData*/Registered)
litmus(G6 agent "no progress" 7,send_only 2 Litmus.G6*)
litmus(G7 read_back "a stripe is missing" 7,infiniband 2 Litmus.G7*)
