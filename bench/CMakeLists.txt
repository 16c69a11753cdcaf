add_library(bench_common OBJECT chart.cpp native_cases.cpp options.cpp report.cpp)
target_link_libraries(bench_common PUBLIC farside::farside fmt::fmt-header-only PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(chart.cpp options.cpp report.cpp PROPERTIES COMPILE_OPTIONS -O0)  # They build twice as fast.

# `farside bench` loads the module for the launcher's MPI, and calls its main.
foreach(abi IN LISTS FARSIDE_ABIS)
    # In one unit, since most of the time goes to the standard headers.
    add_library(bench_sweep_${abi} OBJECT crowd_cases.cpp data_cases.cpp epoch_cases.cpp operation_cases.cpp scale_cases.cpp sweep.cpp
        target_cases.cpp thread_cases.cpp)
    set_target_properties(bench_sweep_${abi} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_compile_options(bench_sweep_${abi} PRIVATE -O1)
    target_link_libraries(bench_sweep_${abi} PRIVATE fmt::fmt-header-only ${abi}::headers)
    farside_add_module(farside_bench_${abi} "main" MODULE main.cpp bare_tcp.cpp cases.cpp extension_cases.cpp)
    target_link_libraries(farside_bench_${abi} PRIVATE bench_common bench_sweep_${abi} ${abi}::headers)
    set_target_properties(farside_bench_${abi} PROPERTIES INSTALL_RPATH $ORIGIN/..)
    add_executable(messages_${abi} messages.c)
    target_link_libraries(messages_${abi} PRIVATE ${abi}::library)
endforeach()
add_subdirectory(programs)
