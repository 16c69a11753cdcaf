# Jobs over libfabric. Included for each host, but they hardly depend on it.
if(NOT TARGET fabric_spy OR (NOT host STREQUAL mpich4 AND mpich4 IN_LIST FARSIDE_HOSTS))
    return()
endif()

set(spied LD_PRELOAD=$<TARGET_FILE:fabric_spy>)
foreach(provider tcp sockets shm)
    set(over_${provider} env FARSIDE_TRANSPORTS=ofi FI_PROVIDER=${provider})
endforeach()
set(over_strict ${over_tcp} ${spied} SPY_PROVIDER=strict)
set(over_send_only ${over_tcp} ${spied} SPY_PROVIDER=send_only)
set(library ${CMAKE_CURRENT_SOURCE_DIR}/tools/as-member $<TARGET_FILE:native_tests> ADDRESS RANK 2)
set(some_of_mpi --gtest_filter=Transfers.*:*Large*/Created:*Large*/Dynamic:*Ring/Created:*Adapters*/Created)
set(some_of_library --gtest_filter=*Size*/Registered:*Flood/Registered:*G5An*/Registered:*G6*/Registered:Counters.*)

farside_test(ofi/tcp/some_of_mpi ${job} 2 ${over_tcp} ${suite} --threads ${some_of_mpi})
farside_test(ofi/tcp/some_of_library ${job} 2 ${over_tcp} ${library} ${some_of_library})
if(FARSIDE_SANITIZE)
    return()
endif()

# `make test-rdma` runs these.
foreach(provider tcp sockets shm strict send_only)
    farside_test(ofi/${provider}/mpi env MPI_RUN_SECONDS=600 ${job} 2 ${over_${provider}} ${suite} --threads ${common_tests} CONFIGURATIONS full)
    farside_test(ofi/${provider}/library ${job} 2 ${over_${provider}} ${library} --gtest_filter=-Loss.* CONFIGURATIONS full)
endforeach()
farside_test(ofi/sockets/mixed env MPI_RUN_SECONDS=600 ${two_hosts} 3 env FARSIDE_TRANSPORTS=shm,ofi FARSIDE_RAILS=rail0,rail1 FI_PROVIDER=sockets
    ${suite} ${common_tests} CONFIGURATIONS full)

foreach(provider shm strict send_only)
    farside_test(ofi/${provider}/some_of_mpi ${job} 2 ${over_${provider}} ${suite} ${some_of_mpi})
    farside_test(ofi/${provider}/some_of_library ${job} 2 ${over_${provider}} ${library} ${some_of_library})
endforeach()
farside_test(ofi/unordered/some_of_library ${job} 2 ${over_tcp} ${spied} SPY_PROVIDER=unordered ${library} ${some_of_library})
farside_test(ofi/unordered/declared ${expect} --once "G5 .* emulated" --once "G1 .* native.*" --never "no device"
    -- ${job} 1 ${over_tcp} ${spied} SPY_PROVIDER=unordered bash -c "$<TARGET_FILE:farside> info | sed -n '/on ofi/,$p'")
farside_test(ofi/strict/counts ${job} 2 ${over_strict} ${suite} --gtest_filter=Rdma.*)
# It has atomics, and threads of its own that never sleep for long.
farside_test(ofi/sockets/counts ${job} 2 ${over_sockets} ${spied} ${suite} --gtest_filter=Rdma.*:-*Idle*)

farside_test(ofi/fault/failed_request ${reported} ${job} 2 ${over_tcp} ${spied} ${suite} --gtest_filter=RdmaFault.*)
foreach(test FailsEveryLaterCall/Killed FailsEveryLaterCall/Silent EndsAFence/Killed)
    farside_test(ofi/fault/${test} ${reported} ${two_hosts} 2 ${over_tcp} FI_TCP_IFACE=rail1 ${doomed} --gtest_filter=*.${test})
endforeach()
farside_test(ofi/fault/dead_member ${job} 2 ${over_tcp} FARSIDE_TIMEOUT=1 ${library} --gtest_filter=Loss.ADead*)

set(scenario ${on_farside} $<TARGET_FILE:scenario_${abi}>)
farside_test(ofi/no_provider ${expect} --fails --some "ofi cannot be used on localhost: it finds no device"
    -- ${job} 2 env FARSIDE_TRANSPORTS=ofi FI_PROVIDER=none ${scenario})
farside_test(ofi/next_in_order ${expect} --once "rank 1 is served by ofi"
    -- ${job} 2 env FARSIDE_TRANSPORTS=tcp,ofi,verbs FI_PROVIDER=tcp ${scenario})
farside_test(ofi/providers_differ ${expect} --once "rank 1 is served by tcp"
    -- ${job} 1 env FARSIDE_TRANSPORTS=ofi,tcp FI_PROVIDER=tcp ${scenario} : -n 1 env FARSIDE_TRANSPORTS=ofi,tcp FI_PROVIDER=sockets ${scenario})
