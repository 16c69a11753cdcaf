# Other builds only compile the fuzzer, so that it is linted and kept up to date.
add_library(wire_fuzzer_code OBJECT wire_fuzzer.cpp)
target_link_libraries(wire_fuzzer_code PUBLIC farside_core)
add_executable(write_seeds write_seeds.cpp)
target_link_libraries(write_seeds PRIVATE farside_core)

if(FARSIDE_SANITIZE MATCHES fuzzer-no-link)
    add_executable(wire_fuzzer)
    target_link_libraries(wire_fuzzer PRIVATE wire_fuzzer_code)
    target_link_options(wire_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
