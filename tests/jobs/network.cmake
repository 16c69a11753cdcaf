# Jobs between test hosts. Included for each host.
set(two_hosts ${mpi_run} --hosts 2 --rails fast,fast ${host})
set(three_hosts ${mpi_run} --hosts 3 --rails fast,fast ${host})
set(four_hosts ${mpi_run} --hosts 4 --rails fast,fast ${host})
set(four_rails ${mpi_run} --hosts 2 --rails 2gbit,2gbit,2gbit,2gbit ${host} 2)
set(topology MPI_RUN_WRAPPER=${CMAKE_CURRENT_LIST_DIR}/topology.sh)

# Between hosts, these flavours take the paths of the other three. The mixed job has them, where it is not slowed.
set(tests_between_hosts ${common_tests}:*/Shared:*OnMpiMemory)
if(FARSIDE_SANITIZE OR NOT host STREQUAL ompi4)  # That host has it under the thread sanitizer.
    farside_test(${host}/tcp/two_rails_and_threads ${two_hosts} 2 ${suite} --threads ${tests_between_hosts})
endif()
if(FARSIDE_SANITIZE)
    farside_test(${host}/tcp/mixed ${two_hosts} 3 ${suite} ${tests_between_hosts})
else()
    farside_test(${host}/tcp/mixed ${two_hosts} 3 ${suite} ${common_tests})
    foreach(source IN LISTS cases)
        cmake_path(GET source STEM case)
        ranks_of_case(${source})
        if(ranks GREATER 1)
            farside_test(${host}/tcp/case/${case} ${expect} --some "assert_served: (shm,)?tcp"
                -- ${two_hosts} ${ranks} ${on_farside} $<TARGET_FILE:${case}_${abi}>)
        endif()
    endforeach()
endif()

if(host STREQUAL mpich5)
    farside_test(${host}/tcp/any_source ${mpi_run} --tcp ${host} 2 ${suite} --gtest_filter=*FromAnySource*)
endif()

# The rest hardly depends on the host, and Open MPI takes a second over each job that is aborted.
if(NOT host STREQUAL mpich4 AND mpich4 IN_LIST FARSIDE_HOSTS)
    return()
endif()

# The host MPI keeps to rail0, which stays sound.
set(on_rail1 env FARSIDE_RAILS=rail1 FARSIDE_TIMEOUT=1 FARSIDE_PORTS=50000-50010)
set(reported ${expect} --may-fail --once "^The fault was reported" --never "^Rank [0-9]+, " --)
set(doomed ${CMAKE_CURRENT_SOURCE_DIR}/tools/outlive ${on_rail1} ${suite})
if(NOT FARSIDE_SANITIZE STREQUAL thread)
    farside_test(${host}/fault/patience ${two_hosts} 2 env FARSIDE_TIMEOUT=1 ${suite} --gtest_filter=Faults.*Stopped*:Faults.Neither*)
    farside_test(${host}/fault/flood ${two_hosts} 2 ${suite} --gtest_filter=Faults.*Flood*)
endif()
farside_test(${host}/fault/strangers ${four_hosts} 4 ${on_rail1} ${suite} --gtest_filter=Faults.Strangers*)
set(losses Killed Silent)
if(FARSIDE_SANITIZE STREQUAL thread)  # To save time, each sanitizer takes one kind.
    set(losses Killed)
elseif(FARSIDE_SANITIZE)
    set(losses Silent)
endif()
foreach(loss IN LISTS losses)
    foreach(test FailsEveryLaterCall EndsAFence EndsTheWaitForItsPost EndsTheWaitForItsComplete EndsTheWaitForItsLock
            HoldsNobodyUpWithALockThatItHasReleased)
        farside_test(${host}/fault/${loss}/${test} ${reported} ${two_hosts} 2 ${doomed} --gtest_filter=*.${test}/${loss})
    endforeach()
endforeach()
foreach(test TheNextHolderIsTold TheTargetOfAnEpochIsTold)
    farside_test(${host}/fault/lost_rail/${test} ${reported} ${two_hosts} 2 env FARSIDE_TIMEOUT=1 ${suite} --gtest_filter=LostRail.${test}*)
endforeach()
if(FARSIDE_SANITIZE)
    return()
endif()

farside_test(${host}/tcp/one_rail ${job} 2 env FARSIDE_TRANSPORTS=tcp ${suite} ${common_tests})
farside_test(${host}/fault/Killed/holder_of_a_third_ranks_lock ${reported} ${three_hosts} 3 ${doomed} --gtest_filter=*.EndsTheWaitForItsLock/Killed)
farside_test(${host}/fault/Killed/one_of_many_sharers ${reported} ${mpi_run} --hosts 8 --rails fast,fast ${host} 8 ${doomed}
    --gtest_filter=*.EndsTheWaitBehindAnotherWaiter/Killed)
farside_test(${host}/fault/Killed/in_lock_all ${reported} ${mpi_run} --hosts 6 --rails fast,fast ${host} 6 ${doomed}
    --gtest_filter=*.EndsTheWaitForItsLockAll/Killed)
farside_test(${host}/fault/release_not_sent ${reported} ${two_hosts} 2 ${on_rail1} FARSIDE_PORTS=20000 ${suite} --gtest_filter=Faults.ARelease*)
farside_test(${host}/fault/neighbour/owner ${reported} ${two_hosts} 3 ${doomed} --gtest_filter=*.*OnlyItCouldRecall/Killed)
farside_test(${host}/fault/neighbour/bystander ${reported} ${job} 3
    ${CMAKE_CURRENT_SOURCE_DIR}/tools/outlive env FARSIDE_TIMEOUT=1 ${suite} --gtest_filter=*.ThatHeldNothing*/Killed)
farside_test(${host}/fault/between_others ${reported} ${three_hosts} 3 ${doomed} --gtest_filter=Faults.AWaiterIsTold*)
foreach(test FailsEveryLaterCall EndsAFence EndsTheWaitForItsComplete EndsTheWaitForItsLock EndsTheWaitForItsLockAll
        HoldsNobodyUpWithALockThatItHasReleased)
    farside_test(${host}/fault/neighbour/${test} ${reported} ${job} 2
        ${CMAKE_CURRENT_SOURCE_DIR}/tools/outlive env FARSIDE_TIMEOUT=1 ${suite} --gtest_filter=*.${test}/Killed)
endforeach()
foreach(side Origin Target)
    farside_test(${host}/fault/descriptors/${side}/moment ${four_hosts} 4 env FARSIDE_RAILS=rail1 ${suite} --gtest_filter=*.ForAMoment*/${side})
    farside_test(${host}/fault/descriptors/${side}/for_good ${reported} ${four_hosts} 4 ${doomed} --gtest_filter=*.ForGood*/${side})
endforeach()
farside_test(${host}/fault/flaky_sockets ${expect} --some "^flaky_sockets: at work"
    -- ${two_hosts} 2 env LD_PRELOAD=$<TARGET_FILE:flaky_sockets> ${suite} --gtest_filter=Property.*:*Large*/Created:*Ring/Created:*Overlapping*/Created)
farside_test(${host}/tcp/without_vmsplice ${two_hosts} 2 $<TARGET_FILE:deny> vmsplice,membarrier ${suite} --gtest_filter=*Large*:*Overlapping*)
farside_test(${host}/tcp/eight_ranks ${four_hosts} 8 ${suite}
    --gtest_filter=Property.*:Locks.*:*G1*/Created:*G2No*/Dynamic:*G2No*/Allocated:*Ring/Created:*Contention*/Created)
farside_test(${host}/tcp/tree_of_leaders ${mpi_run} --hosts 7 ${host} 7 ${suite} --gtest_filter=Locks.*:*Exclude*/Created)

set(slow_and_fast env MPI_RUN_BURST=4kb MPI_RUN_QUEUE=500ms ${mpi_run} --hosts 3 --rails fast,50mbit ${host})
farside_test(${host}/rails/third_rank ${slow_and_fast} 3 ${suite} --gtest_filter=Rails.G1*)
farside_test(${host}/rails/no_lost_update ${slow_and_fast} 5 ${suite} --gtest_filter=*G2No*/Created:*G2No*/Allocated)
farside_test(${host}/rails/four ${four_rails} ${suite} --gtest_filter=Rails.All*)
farside_test(${host}/rails/turns ${four_rails} ${suite} --gtest_filter=Rails.Windows*)
farside_test(${host}/rails/unequal ${mpi_run} --hosts 2 --rails 50mbit,1gbit ${host} 2 ${suite} --gtest_filter=Rails.ASlow*)
farside_test(${host}/rails/ordering ${mpi_run} --hosts 2 --rails 4gbit,2gbit,1gbit,200mbit ${host} 2 ${suite} --gtest_filter=*G4*/Created:*G5*/Created)
farside_test(${host}/rails/families env "${topology} families" ${four_rails} ${suite} --gtest_filter=Rails.All*)
farside_test(${host}/rails/link_local env "${topology} link-local" ${two_hosts} 2 env FARSIDE_RAILS=RAIL1 ${suite} --gtest_filter=Rails.Only*)
farside_test(${host}/rails/decoys env "${topology} decoys" ${four_rails} env FARSIDE_RAILS=docker0,rail1,rail2,rail3 ${suite} --gtest_filter=Rails.Only*)

farside_test(${host}/rails/mtu env "${topology} mtu" ${four_rails} env FARSIDE_RAILS=rail1,rail2,rail3 ${suite} --gtest_filter=Rails.Only*)

set(over_tcp --once "rank 0 is served by tcp" --once "rank 1 is served by tcp" --never "^farside:")
farside_test(${host}/tcp/live_window ${expect} ${over_tcp} -- ${two_hosts} 2 ${scenario} live-window)
farside_test(${host}/tcp/names_only ${expect} ${over_tcp} -- ${job} 2 ${CMAKE_CURRENT_SOURCE_DIR}/tools/renamed-host ${scenario})
farside_test(${host}/tcp/left_out ${expect} ${left_to_host} --once "^farside: .*FARSIDE_TRANSPORTS lacks tcp"
    -- ${two_hosts} 2 env FARSIDE_TRANSPORTS=shm ${scenario})
farside_test(${host}/tcp/firewall ${expect} ${left_to_host} --once "^farside: windows whose ranks cannot reach each other.*world rank 1 on host1.*rail1"
    -- env "${topology} firewall" ${two_hosts} 2 env FARSIDE_PORTS=50000-50010 ${scenario})
farside_test(${host}/tcp/rdma_network ${expect} ${left_to_host} --once "^farside: .*there is an RDMA network"
    -- env "${topology} rdma" ${two_hosts} 2 /run/bin/with-rdma ${scenario})
farside_test(${host}/tcp/rdma_overridden ${expect} ${over_tcp}
    -- env "${topology} rdma" ${two_hosts} 2 /run/bin/with-rdma env FARSIDE_TRANSPORTS=TCP,shm ${scenario})
farside_test(${host}/tcp/transports_disagree ${expect} --fails --some "FARSIDE_TRANSPORTS allows tcp on rank 0 and shm,verbs,ofi,tcp on rank 1"
    -- ${job} 1 env FARSIDE_TRANSPORTS=tcp ${scenario} : -n 1 ${scenario})
farside_test(${host}/tcp/rails_disagree ${expect} --fails --some "cannot connect to world rank . on host.*FARSIDE_RAILS leaves it out"
    -- ${two_hosts} 2 bash -c "FARSIDE_RAILS=rail$(hostname | tr -d a-z) exec \"$@\"" bash ${scenario})
farside_test(${host}/tcp/too_few_ports ${expect} --fails --some "no port from 50000 to 50000 can be used on lo|rank . has failed on the network"
    -- ${job} 2 env FARSIDE_TRANSPORTS=tcp FARSIDE_PORTS=50000 ${scenario})
farside_test(${host}/tcp/halo_exchange ${expect} --once "^Rank 3 has the right cells" -- ${two_hosts} 4 $<TARGET_FILE:halo_exchange_${abi}>)
farside_test(${host}/tcp/bench ${expect} --once "^Lock, put, unlock" --once "Bare TCP round trip" --never WRONG
    -- ${two_hosts} 2 $<TARGET_FILE:farside> bench --rounds 1 --flavors Created --sizes 1MB --skip-host)
