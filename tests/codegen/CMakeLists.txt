# Only for the compile command that clang-tidy needs. check.sh compiles the probes itself.
add_library(codegen_probes OBJECT EXCLUDE_FROM_ALL probes.cpp)
target_link_libraries(codegen_probes PRIVATE farside_core)

# Only the cross-build is sure to have both compilers.
if(NOT CMAKE_CROSSCOMPILING)
    return()
endif()
set(check ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)

# must_refuse(NAME ARCHITECTURE HEADER PROBE...): with the header forced in, the check fails for each probe.
function(must_refuse name architecture header)
    list(TRANSFORM ARGN REPLACE ".+" "--once;^wrong: \\0 " OUTPUT_VARIABLE refusals)
    farside_test(codegen/${architecture}/${name} ${expect} --fails ${refusals}
        -- ${check} ${architecture} -include ${CMAKE_CURRENT_SOURCE_DIR}/${header})
endfunction()

farside_test(codegen/aarch64 ${check} aarch64)
farside_test(codegen/x86_64 ${check} x86_64)
must_refuse(no_fences aarch64 no_fences.hpp
    get_word get_bytes read_atomically put_strongly add_to_counter read_counter take_counter flush_after_store)
must_refuse(no_fences x86_64 no_fences.hpp flush_after_store)
must_refuse(full_fences x86_64 full_fences.hpp get_word get_bytes put_strongly)
