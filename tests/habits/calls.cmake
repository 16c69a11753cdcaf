# The host's own calls behave as they do without Farside. Included for each host.
if(FARSIDE_SANITIZE)
    return()
endif()

function(habit_test name)
    farside_test(${host}/habit/${name} ${expect} --never "^farside:" -- ${job} 2 ${on_farside} ${ARGN})
endfunction()

foreach(name slow_poll failed_receives large_types)
    habit_program(${name}.c)
    habit_test(${name} ${program})
endforeach()

if(NOT host STREQUAL ompi4)  # It has no sessions.
    if(host STREQUAL ompi5)
        build_with_wrapper(session_ends_ompi5 "OMPI_CC=cc;${FARSIDE_HOSTS_DIR}/ompi5/bin/mpicc" ${CMAKE_CURRENT_LIST_DIR}/session_ends.c)
        set(program session_ends_ompi5/program)
    else()
        habit_program(session_ends.c)
    endif()
    foreach(way at-exit without-exit before-world after-world)
        habit_test(session_ends/${way} ${program} ${way})
    endforeach()
endif()

# Open MPI 5 and the standard ABI have no C++ bindings. The others of MPICH's ABI name their library differently.
if(host MATCHES "4$")
    set(openmpi_bindings mpi_cxx)
    set(mpich_bindings mpichcxx)
    habit_program(cxx_bindings.cpp ${${abi}_bindings})
    target_compile_options(cxx_bindings_${abi} PRIVATE -Wno-cast-function-type)
    habit_test(cxx_bindings ${program})
elseif(abi STREQUAL mpich)
    habit_program(cxx_bindings.cpp mpichcxx)
    farside_test(${host}/habit/cxx_bindings ${job} 2 env LD_PRELOAD=${FARSIDE_HOSTS_DIR}/${host}/lib/libmpicxx.so ${on_farside} ${program})
endif()

if(abi STREQUAL openmpi OR host STREQUAL mpich4)
    habit_program(tool_variables.c)
endif()
if(abi STREQUAL openmpi)  # No other host has such variables.
    farside_test(${host}/habit/tool_variables ${expect} --some "has been read" -- ${job} 2 ${on_farside} ${program})
endif()

if(abi STREQUAL mpich)
    habit_program(wide_integers.c)
endif()
if(host STREQUAL impi)
    set(libraries ${FARSIDE_HOSTS_DIR}/impi/lib)
    farside_test(impi/habit/wide_integers ${job} 2
        env LD_PRELOAD=$<TARGET_FILE:farside_mpi>:${libraries}/libmpi_ilp64.so:${libraries}/libmpifort.so ${on_farside} ${program})
endif()
