add_library(bench_common OBJECT options.cpp report.cpp)
target_link_libraries(bench_common PUBLIC fmt::fmt-header-only PRIVATE CLI11::CLI11)

# `farside bench` loads the module for the launcher's MPI, and calls its main.
foreach(abi IN LISTS FARSIDE_ABIS)
    farside_add_module(farside_bench_${abi} "main" main.cpp bare_tcp.cpp cases.cpp)
    target_link_libraries(farside_bench_${abi} PRIVATE bench_common ${abi}::headers)
endforeach()
