# Whole jobs in unusual surroundings. Included for each host.
set(scenario ${on_farside} $<TARGET_FILE:scenario_${abi}>)
set(served --once "rank 0 is served by shm" --once "rank 1 is served by shm" --never "^farside:")
set(left_to_host --once "rank 0 is served by host" --once "rank 1 is served by host")

farside_test(${host}/process ${job} 2 ${suite} --gtest_filter=Process.*)
farside_test(${host}/sixteen_ranks ${job} 16 ${suite}
    --gtest_filter=Property.*:Locks.*:*G1*/Created:*G2No*/Dynamic:*G2No*/Allocated:*Ring/Created:*Exclude*/Created)

# The hosts must do without these calls too.
set(no_copies env OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma
    UCX_TLS=posix,self
    MPIR_CVAR_CH4_CMA_ENABLE=0 I_MPI_SHM_CMA=0)
farside_test(${host}/without_process_vm ${job} 2 ${no_copies}
    $<TARGET_FILE:deny> process_vm_readv,process_vm_writev,membarrier ${suite} ${common_tests})
farside_test(${host}/without_process_vm_writev ${job} 2 ${no_copies}
    $<TARGET_FILE:deny> process_vm_writev ${suite} --gtest_filter=Property.*:*Large*:*Exactly*)

farside_test(${host}/live_window ${expect} ${served} -- ${job} 2 ${scenario} live-window)
farside_test(${host}/fatal_error ${expect} --fails
    --once "^farside: MPI_Put by rank 1: 8 bytes at byte offset 8 lie outside the target's 8"
    -- ${job} 2 ${scenario} fatal-error)
farside_test(${host}/killed ${expect} --once "nothing is left" --some "served by shm"
    -- env MPI_RUN_WRAPPER=${CMAKE_CURRENT_SOURCE_DIR}/jobs/killed.sh ${job} 2 ${scenario} killed)

farside_test(${host}/without_memfd ${expect} ${left_to_host} --once "^farside: windows whose ranks cannot map"
    -- ${job} 1 $<TARGET_FILE:deny> memfd_create ${scenario} : -n 1 ${scenario})

farside_test(${host}/statistics ${CMAKE_CURRENT_SOURCE_DIR}/jobs/counted.sh ${host} $<TARGET_FILE:farside> $<TARGET_FILE:counted_${abi}>)
set(stuck ${on_farside} $<TARGET_FILE:stuck_${abi}>)
farside_test(${host}/stuck/shm ${CMAKE_CURRENT_SOURCE_DIR}/jobs/stuck.sh ${job} 3 ${stuck})
farside_test(${host}/stuck/tcp ${CMAKE_CURRENT_SOURCE_DIR}/jobs/stuck.sh ${job} 3 env FARSIDE_TRANSPORTS=tcp ${stuck})

# Open MPI's shared memory reaches neither other jobs nor other PID namespaces.
set(open_mpi_on_tcp OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo)
set(groups ${on_farside} $<TARGET_FILE:groups_${abi}>)
if(NOT host STREQUAL mpich4)  # Debian's cannot spawn.
    set(spawning env MPI_RUN_SPAWNS=1 ${open_mpi_on_tcp} ${job} 2)
    farside_test(${host}/spawn ${expect} --once "^3 ranks on shm add up to 6$" -- ${spawning} ${groups} spawn)
    farside_test(${host}/spawn_multiple ${expect} --once "^4 ranks on tcp add up to 10$"
        -- ${spawning} env FARSIDE_TRANSPORTS=tcp ${groups} spawn-multiple)
endif()
if(NOT host STREQUAL ompi4)  # It has no sessions.
    if(host STREQUAL ompi5)
        build_with_wrapper(groups_ompi5 "OMPI_CC=cc;${FARSIDE_HOSTS_DIR}/ompi5/bin/mpicc" ${CMAKE_CURRENT_SOURCE_DIR}/jobs/groups.c)
        set(groups ${on_farside} groups_ompi5/program)
    endif()
    foreach(way sessions sessions-after-world)
        farside_test(${host}/${way} ${expect} --some "^2 ranks on shm add up to 3$" --never "ranks on host" -- ${job} 3 ${groups} ${way})
    endforeach()
endif()

# Each rank in PID and mount namespaces of its own, where it has the same pid as the others.
set(contained ${no_copies} UCX_TLS=sysv,self ${open_mpi_on_tcp} unshare --pid --fork --mount-proc)
farside_test(${host}/containers/suite ${job} 3 ${contained} env TEST_SEEDS=1-10 ${suite} --gtest_filter=Property.*:*Shared*:*Large*)
farside_test(${host}/containers/lost ${expect} --may-fail --once "^The fault was reported" --never "^Rank [0-9]+, "
    -- ${job} 2 ${contained} ${CMAKE_CURRENT_SOURCE_DIR}/tools/outlive env FARSIDE_TIMEOUT=1 ${suite} --gtest_filter=*.EndsAFence/Killed)

set(with_gpu env LD_PRELOAD=$<TARGET_FILE:cudart>)
farside_test(${host}/gpu ${expect} ${left_to_host} --once "^farside: windows that may hold GPU memory"
    -- ${job} 1 ${scenario} : -n 1 ${with_gpu} ${scenario})
farside_test(${host}/notify_on_hosts_window ${expect} --fails --some "^farside: Farside_Win_set_num_notify: the host MPI serves"
    -- ${job} 2 ${with_gpu} ${scenario} notify)
farside_test(${host}/gpu_ruled_out ${expect} ${served} -- ${job} 2 ${with_gpu} ${scenario} host-memory-only)
farside_test(${host}/gpu_overridden ${expect} ${served}
    -- ${job} 2 ${with_gpu} FARSIDE_ASSUME_HOST_MEMORY=Yes ${scenario})

farside_test(${host}/example/halo_exchange ${expect} --once "^Rank 2 has the right cells" -- ${job} 3 $<TARGET_FILE:halo_exchange_${abi}>)

set(bench $<TARGET_FILE:farside> bench)
if(abi STREQUAL standard)
    list(APPEND bench --libmpi libmpi_abi.so.1)
endif()
farside_test(${host}/bench ${CMAKE_CURRENT_SOURCE_DIR}/jobs/bench.sh ${job} 2 ${bench})
