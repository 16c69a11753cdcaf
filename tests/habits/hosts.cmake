# Finding the host MPI, and what it can do. Included for each host.

# Builds habits/FILE as the shared library libNAME.so, once, and sets `library` to its path.
function(habit_library name file)
    if(NOT TARGET ${name})
        add_library(${name} SHARED habits/${file})
        set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY habits UNITY_BUILD OFF)
        target_link_libraries(${name} PRIVATE ${ARGN})
    endif()
    set(library $<TARGET_FILE:${name}> PARENT_SCOPE)
endfunction()

if(FARSIDE_SANITIZE)
    return()
endif()
set(scenario ${on_farside} $<TARGET_FILE:scenario_${abi}>)

# A library that is preloaded behind Farside is where one that is linked would be.
set(behind_farside env LD_PRELOAD=$<TARGET_FILE:farside_mpi>)

habit_library(profiler_${abi} profiler_of_both_names.c ${abi}::library)
set(is_profiled --some "^the profiler sees the end" --once "^farside: statistics of 2 ranks. Summed")
farside_test(${host}/profiler/c ${expect} ${is_profiled} --once "rank 1 is served by shm"
    -- ${job} 2 ${behind_farside}:${library} FARSIDE_STATS=on ${scenario})
if(host MATCHES "4$")
    add_library(two_languages_part_${abi} STATIC habits/two_languages_part.c)
    target_link_libraries(two_languages_part_${abi} PRIVATE ${abi}::headers)
    build_with_wrapper(two_languages_${abi} mpif90.${abi} ${CMAKE_CURRENT_LIST_DIR}/two_languages.f90
        $<TARGET_FILE:two_languages_part_${abi}> -Wl,--no-as-needed,-rpath,$<TARGET_FILE_DIR:profiler_${abi}> ${library})
    farside_test(${host}/profiler/two_languages ${expect} ${is_profiled}
        -- ${job} 2 env FARSIDE_STATS=on ${on_farside} two_languages_${abi}/program)
endif()

farside_test(${host}/only_some_ranks ${expect} --once "^farside: rank 0 has waited 0.2 s .* started without `farside run`"
    -- env "MPI_RUN_WRAPPER=${CMAKE_CURRENT_SOURCE_DIR}/tools/until-said waited"
    ${job} 1 env FARSIDE_PATIENCE=0.2 ${scenario} : -n 1 $<TARGET_FILE:scenario_${abi}>)

# None of these hosts takes GPU memory, but only some can be asked about AMD's.
habit_library(amdhip64 gpu_runtime.c)
set(with_amd_gpu env LD_PRELOAD=${library})
set(server host)
if(host MATCHES "^(mpich4|mpich5|ompi5)$")
    set(server shm)
endif()
farside_test(${host}/gpu_of_amd ${expect} --once "rank 1 is served by ${server}" -- ${job} 2 ${with_amd_gpu} ${scenario})

if(NOT host STREQUAL mpich4)
    return()
endif()

habit_library(uct_rocm gpu_runtime.c)
farside_test(gpu_through_ucx ${expect} --once "rank 1 is served by host" -- ${job} 2 ${with_amd_gpu}:${library} ${scenario})
habit_library(cuda gpu_runtime.c)
target_compile_definitions(cuda PRIVATE QUERY_ASSERTS)
farside_test(gpu_query_that_asserts ${expect} --once "rank 1 is served by shm" -- ${job} 2 env LD_PRELOAD=${library} ${scenario})

habit_library(mpi_gnu_123 mpich_derivative.c)
farside_test(mpich_derivative ${expect} --once "rank 1 is served by shm" --never "^farside:"
    -- ${job} 2 ${behind_farside}:${library} ${scenario})

farside_test(without_boot_id ${expect} --once "rank 1 is served by shm" --never "^farside:"
    -- ${job} 2 unshare --mount sh -c "mount --bind /dev/null /proc/sys/kernel/random/boot_id && exec \"$@\"" sh ${scenario})

farside_test(soft_roce_is_no_rdma_network ${expect} --once "rank 1 is served by tcp" --never "^farside:"
    -- env "MPI_RUN_WRAPPER=${CMAKE_CURRENT_SOURCE_DIR}/jobs/topology.sh rdma" ${mpi_run} --hosts 2 ${host} 2
    env SOFT_ROCE=1 /run/bin/with-rdma ${scenario})

# Only the guest of `make test-rdma` has a provider that would patch anything.
habit_program(munmap_hooks.c)
if(TARGET fabric_spy)
    farside_test(ofi/not_loaded_unasked ${expect} --once "^  ofi +not available: there is no Slingshot" --never "file=.*libfarside_ofi"
        -- ${job} 1 unshare --mount sh -c "mount -t tmpfs none /sys/class && LD_DEBUG=files exec \"$0\" info" $<TARGET_FILE:farside>)
    farside_test(ofi/starts_without_hooks ${expect} --some "served by ofi, with the hooks intact" --some "^fabric_spy: the monitor is disabled"
        -- ${job} 2 env FARSIDE_TRANSPORTS=ofi FI_PROVIDER=tcp LD_PRELOAD=$<TARGET_FILE:fabric_spy> SPY_MONITOR=1 ${on_farside} ${program})
endif()
