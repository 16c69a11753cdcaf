# The C++ library. The MPI launcher only starts the processes.
add_library(native_suite OBJECT
    events_test.cpp group_test.cpp keys_test.cpp ordering_test.cpp support.cpp transfers_test.cpp)
target_link_libraries(native_suite PUBLIC GTest::gmock)
target_include_directories(native_suite PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_options(native_suite PUBLIC -Og)
farside_precompile(native_suite <gmock/gmock.h>)
add_executable(native_tests)
target_link_libraries(native_tests PRIVATE native_suite farside::farside)

if(CMAKE_CROSSCOMPILING)
    include(emulated.cmake)
endif()
if(NOT FARSIDE_HOSTS)
    return()
endif()
list(GET FARSIDE_HOSTS -1 host)
if(mpich4 IN_LIST FARSIDE_HOSTS)
    set(host mpich4)
endif()
set(member ${PROJECT_SOURCE_DIR}/tests/tools/as-member)
set(shm ${mpi_run} ${host})
set(tcp ${mpi_run} --hosts 2 --rails fast,fast ${host})
set(unequal_rails ${mpi_run} --hosts 2 --rails 4gbit,2gbit,1gbit,200mbit ${host})

# native_test(NAME PLACEMENT RANKS FILTER [PREFIX...])
function(native_test name placement ranks filter)
    farside_test(native/${name} ${${placement}} ${ranks} ${ARGN}
        ${member} $<TARGET_FILE:native_tests> ADDRESS RANK ${ranks} --gtest_filter=${filter})
endfunction()

include(hostile.cmake)
native_test(shm shm 2 -Loss.*)
native_test(mixed tcp 3 -Loss.*)
foreach(placement shm tcp)
    foreach(test EveryWait ADead AMemberThatHasLeft)
        native_test(loss/${placement}/${test} ${placement} 2 Loss.${test}* env FARSIDE_TIMEOUT=2)
    endforeach()
endforeach()
if(FARSIDE_SANITIZE)
    return()
endif()

native_test(one_rank shm 1 -Loss.*)
native_test(tcp shm 2 -Loss.* env FARSIDE_TRANSPORTS=tcp)
native_test(two_rails tcp 2 -Loss.*)
native_test(unequal_rails unequal_rails 2 *G4*/Registered:*G5*/Registered)
native_test(seven_ranks tcp 7 Group.*:Rendezvous.*:*G2*:Messages.*)
native_test(without_process_vm shm 2 *G4*:*G5A*:*Size*:*Flood* $<TARGET_FILE:deny> process_vm_readv,process_vm_writev)
native_test(flaky_sockets tcp 2 *G4The*/Registered:*G5ANotificationFollowsItsData*/Registered:*Flood/Registered:Group.*
    env LD_PRELOAD=$<TARGET_FILE:flaky_sockets>)
native_test(loss/collective tcp 5 Loss.AFailedCollective* env FARSIDE_TIMEOUT=2)
native_test(loss/shm/finished shm 3 Loss.AMemberThatHasFinished* env FARSIDE_TIMEOUT=2)
native_test(loss/tcp/finished shm 3 Loss.AMemberThatHasFinished* env FARSIDE_TIMEOUT=2 FARSIDE_TRANSPORTS=tcp)

foreach(placement shm tcp)
    farside_test(example/producer_consumer/${placement} ${expect} --once "^All 5000000 numbers arrived"
        -- ${${placement}} 2 ${member} $<TARGET_FILE:producer_consumer> ADDRESS RANK)
    farside_test(example/hash_table/${placement} ${expect} --some "^All counts are right"
        -- ${${placement}} 3 ${member} $<TARGET_FILE:hash_table> ADDRESS RANK 3)
endforeach()
# Each in a PID namespace of its own, so that they must hand their memory over.
farside_test(example/producer_consumer/containers ${expect} --once "^All 5000000 numbers arrived"
    -- ${shm} 2 unshare --pid --fork --mount-proc ${member} $<TARGET_FILE:producer_consumer> ADDRESS RANK)
farside_test(example/tutorial ${CMAKE_CURRENT_SOURCE_DIR}/tutorial.sh ${PROJECT_BINARY_DIR} ${host})
