add_library(bench_common OBJECT chart.cpp native_cases.cpp options.cpp report.cpp)
target_link_libraries(bench_common PUBLIC farside::farside fmt::fmt-header-only PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(chart.cpp options.cpp report.cpp PROPERTIES COMPILE_OPTIONS -O0)  # They build twice as fast.

# `farside bench` loads the module for the launcher's MPI, and calls its main.
foreach(abi IN LISTS FARSIDE_ABIS)
    farside_add_module(farside_bench_${abi} "main" MODULE main.cpp bare_tcp.cpp cases.cpp extension_cases.cpp
        sweep_cases.cpp)
    set_source_files_properties(sweep_cases.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_UNITY_BUILD_INCLUSION ON)
    target_link_libraries(farside_bench_${abi} PRIVATE bench_common ${abi}::headers)
    set_target_properties(farside_bench_${abi} PROPERTIES INSTALL_RPATH $ORIGIN/..)
    add_executable(messages_${abi} messages.c)
    target_link_libraries(messages_${abi} PRIVATE ${abi}::library)
endforeach()
