# Jobs on the hostile network. Included for each host.
set(on_hostile ${on_farside} --hostile=1)
if(FARSIDE_SANITIZE)
    farside_test(${host}/hostile/infiniband ${job} 2 ${on_hostile} $<TARGET_FILE:mpi_tests_${abi}> --threads
        --gtest_filter=Property.*:*Thread*/Created:*Large*/Created:*Adapter*/Created)
    return()
endif()

foreach(mistake lacks-flush lacks-remote-flush reuses-buffer polls-last-byte)
    set(program ${job} 2 ${on_hostile} $<TARGET_FILE:mistakes_${abi}> ${mistake})
    farside_test(${host}/hostile/${mistake} ${expect} --once "^[1-9][0-9]* of 20 rounds were wrong" -- ${program})
    farside_test(${host}/hostile/${mistake}/mended ${expect} --once "^0 of 20 rounds were wrong" -- ${program} mended)
endforeach()
farside_test(${host}/hostile/seed ${expect} --once "^farside: the network is hostile.*FARSIDE_HOSTILE=[0-9]+,infiniband$"
    --once "rank 1 is served by hostile" -- ${job} 2 ${on_farside} --hostile $<TARGET_FILE:scenario_${abi}>)

# The rest hardly depends on the host.
if(NOT host STREQUAL mpich4 AND mpich4 IN_LIST FARSIDE_HOSTS)
    return()
endif()
set(last_seed 0)
foreach(profile infiniband iwarp unordered coherent send_only)
    math(EXPR first_seed "${last_seed} + 1")
    math(EXPR last_seed "${last_seed} + 40")
    farside_test(${host}/hostile/${profile} ${job} 2 env TEST_SEEDS=${first_seed}-${last_seed}
        ${on_farside} --hostile=1,${profile} $<TARGET_FILE:mpi_tests_${abi}> ${common_tests}:*/Shared:*OnMpiMemory)
endforeach()
farside_test(${host}/hostile/mixed ${mpi_run} --hosts 2 ${host} 3 ${on_farside} --hostile=2,between_hosts
    $<TARGET_FILE:mpi_tests_${abi}> --threads --gtest_filter=Property.*:Locks.*:*/Created)
farside_test(${host}/hostile/ranks_disagree ${expect} --fails --some "FARSIDE_HOSTILE is 1,infiniband on rank 0 and off on rank 1"
    -- ${job} 1 ${on_hostile} $<TARGET_FILE:scenario_${abi}> : -n 1 ${on_farside} $<TARGET_FILE:scenario_${abi}>)
foreach(source IN LISTS cases)
    cmake_path(GET source STEM case)
    ranks_of_case(${source})
    farside_test(${host}/hostile/case/${case} ${job} ${ranks} ${on_hostile} $<TARGET_FILE:${case}_${abi}>)
endforeach()
