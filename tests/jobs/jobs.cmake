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

set(with_gpu env LD_PRELOAD=$<TARGET_FILE:cudart>)
farside_test(${host}/gpu ${expect} ${left_to_host} --once "^farside: windows that may hold GPU memory"
    -- ${job} 1 ${scenario} : -n 1 ${with_gpu} ${scenario})
farside_test(${host}/notify_on_hosts_window ${expect} --fails --some "^farside: Farside_Win_set_num_notify: the host MPI serves"
    -- ${job} 2 ${with_gpu} ${scenario} notify)
farside_test(${host}/gpu_ruled_out ${expect} ${served} -- ${job} 2 ${with_gpu} ${scenario} host-memory-only)
farside_test(${host}/gpu_overridden ${expect} ${served}
    -- ${job} 2 ${with_gpu} FARSIDE_ASSUME_HOST_MEMORY=Yes ${scenario})

farside_test(${host}/example/halo_exchange ${expect} --once "^Rank 2 has the right cells" -- ${job} 3 $<TARGET_FILE:halo_exchange_${abi}>)

farside_test(${host}/bench ${expect} --once "^Geometric mean of" --never WRONG
    -- ${job} 2 $<TARGET_FILE:farside> bench --rounds 3 --flavors Created,native-registered --sizes 1KB)
