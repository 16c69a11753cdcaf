# What programs do with memory, descriptors and limits. Included for each host.
if(FARSIDE_SANITIZE)
    return()
endif()
set(quiet --never "^farside:")

foreach(habit forked_child read_only_pages free_mem_of_window overlapping_windows)
    habit_program(${habit}.c)
    if(host MATCHES "4$")  # None of it depends on the host, beyond its ABI.
        farside_test(${host}/memory/${habit} ${expect} ${quiet} -- ${job} 2 ${on_farside} ${program})
    endif()
endforeach()

habit_program(descriptors.c)
set(descriptors ${on_farside} ${program})
farside_test(${host}/descriptors/streams ${expect} ${quiet} -- ${job} 2 ${descriptors} streams)
if(NOT host MATCHES "4$")
    return()
endif()
set(passes_limit "^farside: windows that would pass a limit.*")
farside_test(${host}/descriptors/streams_over_tcp ${expect} ${quiet}
    -- ${job} 2 env FARSIDE_TRANSPORTS=tcp ${descriptors} streams)
farside_test(${host}/descriptors/replaced ${expect} --once "${passes_limit}has closed descriptor"
    -- ${job} 2 ${descriptors} replaced)
farside_test(${host}/descriptors/exhausted ${expect} ${quiet} -- ${job} 2 ${descriptors} exhausted)

habit_program(address_space.c)
farside_test(${host}/memory/address_space ${expect} --once "^farside:" --once "${passes_limit}ulimit -f"
    -- ${job} 2 ${on_farside} ${program} in-turn)

habit_program(unmappable_memory.c farside::mpi)
foreach(lack address-space descriptors)
    farside_test(${host}/memory/unmappable/${lack} ${expect} ${quiet} -- ${job} 2 ${on_farside} ${program} ${lack})
endforeach()

if(NOT host STREQUAL mpich4)
    return()
endif()
farside_test(${host}/descriptors/none_left ${expect} --once "${passes_limit}ulimit -n" -- ${job} 2 ${descriptors} none-left)
habit_program(address_space.c)
farside_test(${host}/memory/no_room_for_neighbours ${expect} --once "^farside:" --once "cannot map.*ulimit -v"
    -- ${job} 4 ${on_farside} ${program} no-room)

farside_test(${host}/memory/leftovers ${expect} ${quiet} -- ${job} 2 ${on_farside} ${program} leftovers)
# UCX's hook would take the place of the program's.
habit_program(reused_addresses.c)
farside_test(${host}/memory/reused_addresses ${expect} ${quiet} -- ${job} 2 env UCX_MEM_EVENTS=no ${on_farside} ${program})
habit_program(overlapping_windows.c)
farside_test(${host}/memory/stranger ${expect} --once "^farside:" --once "cannot map each other's memory.*never met"
    -- ${job} 3 ${on_farside} ${program} stranger)

habit_program(overflowing_block.c)
farside_test(${host}/memory/valgrind ${expect} --once "0 bytes after a block of size"
    -- ${job} 1 ${on_farside} valgrind -q --undef-value-errors=no ${program})
add_executable(overflowing_block_checked habits/overflowing_block.c)
target_link_libraries(overflowing_block_checked PRIVATE ${abi}::library)
target_compile_options(overflowing_block_checked PRIVATE -fsanitize=address)
target_link_options(overflowing_block_checked PRIVATE -fsanitize=address)
farside_test(${host}/memory/address_sanitizer ${expect} --fails --some "heap-buffer-overflow"
    -- ${job} 1 ${on_farside} $<TARGET_FILE:overflowing_block_checked>)

habit_program(members_that_end.cpp farside::farside)
foreach(transport shm tcp)
    farside_test(native/members_that_end/${transport} ${job} 1 env FARSIDE_TIMEOUT=2 FARSIDE_TRANSPORTS=${transport} ${program})
endforeach()
