# The suite in a cross-build. The launcher is this machine's, and each member runs in an emulator of its own.

set(shm ${mpi_run} mpich4)
set(tcp ${mpi_run} --hosts 2 --rails fast,fast mpich4)

# emulated_test(NAME PLACEMENT FILTER [PREFIX...])
function(emulated_test name placement filter)
    farside_test(emulated/${name} ${${placement}} 2 ${ARGN} ${PROJECT_SOURCE_DIR}/tests/tools/as-member
        ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:native_tests> ADDRESS RANK 2 --gtest_filter=${filter})
    set_tests_properties(emulated/${name} PROPERTIES RUN_SERIAL ON)  # Each member needs a core.
endfunction()

foreach(placement shm tcp)
    emulated_test(${placement} ${placement} -Loss.*)
    foreach(test EveryWait ADead AMemberThatHasLeft)
        emulated_test(loss/${placement}/${test} ${placement} Loss.${test}* env FARSIDE_TIMEOUT=2)
    endforeach()
endforeach()
