find_package(GTest REQUIRED)
set(FARSIDE_HOSTS "ompi4;mpich4" CACHE STRING "The host MPIs to test on, as scripts/mpi-run names them")
set(FARSIDE_HOSTS_DIR ${PROJECT_BINARY_DIR}/hosts CACHE PATH "Where scripts/install-hosts has put the others")

set(mpi_run ${PROJECT_SOURCE_DIR}/scripts/mpi-run)
set(expect ${CMAKE_CURRENT_SOURCE_DIR}/tools/expect)
set(on_farside $<TARGET_FILE:farside> run)
set(environment MPI_HOSTS_DIR=${FARSIDE_HOSTS_DIR} OMP_NUM_THREADS=1)
if(FARSIDE_SANITIZE)
    # The plug-ins of hwloc leak, and the hosts are not built for the thread sanitizer.
    list(APPEND environment MPI_RUN_SECONDS=600 HWLOC_PLUGINS_PATH=/nonexistent TEST_SEEDS=1-16
        "TSAN_OPTIONS=halt_on_error=1 ignore_noninstrumented_modules=1")
    add_compile_options(-fno-sanitize=undefined)  # In the tests' own code it only slows the build.
endif()

# Most of a test's build goes to GoogleTest's templates, so files are compiled together.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)
add_compile_options(-Wno-shadow)

function(farside_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900)
endfunction()

# Builds habits/FILE for the current ABI, once, and sets `program` to its path. The rest are libraries to link.
function(habit_program file)
    cmake_path(GET file STEM name)
    if(NOT TARGET ${name}_${abi})
        add_executable(${name}_${abi} habits/${file})
        target_link_libraries(${name}_${abi} PRIVATE ${ARGN} ${abi}::library Threads::Threads)
        set_target_properties(${name}_${abi} PROPERTIES RUNTIME_OUTPUT_DIRECTORY habits UNITY_BUILD OFF)
    endif()
    set(program $<TARGET_FILE:${name}_${abi}> PARENT_SCOPE)
endfunction()

# For what needs a host's own modules or headers.
function(build_with_wrapper program wrapper source)
    add_custom_command(OUTPUT ${program}/program
        COMMAND ${CMAKE_COMMAND} -E make_directory ${program}
        COMMAND env OMPI_FC=gfortran ${wrapper} -O1 -w -J ${program} ${source} ${ARGN} -o ${program}/program
        DEPENDS ${source} VERBATIM)
    add_custom_target(build_${program} ALL DEPENDS ${program}/program)
endfunction()

macro(ranks_of_case source)
    file(STRINGS ${source} ranks REGEX "^// ranks: ")
    string(REGEX MATCH "[0-9]+" ranks "${ranks}")
endmacro()

file(GLOB units CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${units})
target_link_libraries(unit_tests PRIVATE farside_core GTest::gmock GTest::gtest_main)
target_compile_options(unit_tests PRIVATE -Og)
farside_precompile(unit_tests <gmock/gmock.h>)
if(FARSIDE_SANITIZE STREQUAL thread)
    set(on_one_thread --gtest_filter=-*Kernels*:Arena.*:Attachments.*:Rounds.*)
endif()
farside_test(unit unit_tests ${on_one_thread})
farside_test(layers ${CMAKE_CURRENT_SOURCE_DIR}/jobs/layers.sh ${PROJECT_SOURCE_DIR}/src)

add_subdirectory(codegen)
add_subdirectory(fuzz)
add_subdirectory(models)
if(TARGET farside_verbs AND TARGET farside_ofi)
    add_subdirectory(rdma)
endif()

add_executable(deny tools/deny.cpp)
add_library(flaky_sockets SHARED tools/flaky_sockets.cpp)
add_library(cudart SHARED tools/fake_gpu.c)

add_subdirectory(native)

# GCC takes MPICH's MPI_STATUSES_IGNORE for an empty array.
add_compile_options(-Wno-stringop-overflow)
file(GLOB cases CONFIGURE_DEPENDS cases/*.c)
file(GLOB suite_sources CONFIGURE_DEPENDS mpi/*.cpp)
file(GLOB habits CONFIGURE_DEPENDS habits/*.cmake)
foreach(abi IN LISTS FARSIDE_ABIS)
    add_executable(mpi_tests_${abi} ${suite_sources})
    target_link_libraries(mpi_tests_${abi} PRIVATE GTest::gmock ${abi}::library farside::farside farside::mpi)
    target_compile_options(mpi_tests_${abi} PRIVATE -Og)  # They build in half the time.
    farside_precompile(mpi_tests_${abi} <gmock/gmock.h>)

    add_library(assert_served_${abi} SHARED tools/assert_served.c)
    target_link_libraries(assert_served_${abi} PRIVATE ${abi}::headers)
    foreach(source jobs/counted.c jobs/groups.c jobs/mistakes.c jobs/scenario.c jobs/stuck.c sites/large_windows.c)
        cmake_path(GET source STEM program)
        add_executable(${program}_${abi} ${source})
        target_link_libraries(${program}_${abi} PRIVATE ${abi}::library)
    endforeach()

    foreach(source IN LISTS cases)
        cmake_path(GET source STEM case)
        add_executable(${case}_${abi} ${source})
        target_link_libraries(${case}_${abi} PRIVATE assert_served_${abi} ${abi}::library Threads::Threads)
        set_target_properties(${case}_${abi} PROPERTIES RUNTIME_OUTPUT_DIRECTORY cases)
    endforeach()
endforeach()

foreach(host IN LISTS FARSIDE_HOSTS)
    set(abi mpich)
    if(host MATCHES "^ompi")
        set(abi openmpi)
    elseif(host STREQUAL mpich5abi)
        set(abi standard)
    endif()
    set(job ${mpi_run} ${host})
    set(suite ${on_farside} $<TARGET_FILE:mpi_tests_${abi}>)
    set(common_tests --gtest_filter=-Process.*:Rails.*:Faults*:LostRail.*:Rdma*:Scale.*)  # Those need jobs of their own.

    if(NOT FARSIDE_SANITIZE STREQUAL thread)  # It is slow, and these add no kind of sharing to tcp/mixed.
        farside_test(${host}/one_rank ${job} 1 ${suite} ${common_tests})
        farside_test(${host}/three_ranks ${job} 3 ${suite} ${common_tests})
    endif()
    if(NOT FARSIDE_SANITIZE)
        farside_test(${host}/two_ranks ${job} 2 ${suite} ${common_tests})
    endif()
    farside_test(${host}/threads ${job} 2 ${suite} --threads ${common_tests})
    foreach(source IN LISTS cases)
        cmake_path(GET source STEM case)
        ranks_of_case(${source})
        farside_test(${host}/case/${case}
            ${expect} --some "assert_served: shm" -- ${job} ${ranks} ${on_farside} $<TARGET_FILE:${case}_${abi}>)
    endforeach()
    if(NOT FARSIDE_SANITIZE)
        include(jobs/jobs.cmake)
        if(NOT abi STREQUAL standard)  # No client is packaged for it, and it has no Fortran.
            include(clients/clients.cmake)
        endif()
    endif()
    foreach(topic IN LISTS habits)
        include(${topic})
    endforeach()
    include(jobs/hostile.cmake)
    include(jobs/network.cmake)
    include(jobs/ofi.cmake)
    include(jobs/scale.cmake)
endforeach()

if(NOT FARSIDE_SANITIZE AND mpich4 IN_LIST FARSIDE_HOSTS)
    farside_test(command ${CMAKE_CURRENT_SOURCE_DIR}/jobs/command.sh ${PROJECT_BINARY_DIR} $<TARGET_FILE:scenario_mpich>)
endif()
