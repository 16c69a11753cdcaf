# The build tree is laid out like an installation, so the command finds its libraries the same way in both.
set(FARSIDE_LIBRARY_DIR lib/farside)

# Parsing these again for each file would take a third of the build.
function(farside_precompile target)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <chrono> <deque> <functional> <map> <memory>
        <mutex> <optional> <span> <string> <thread> <unordered_map> <unordered_set> <vector> ${ARGN})
endfunction()

# A library that is loaded into other people's programs. It exports only `exports`, a list of patterns.
function(farside_add_module name exports)
    add_library(${name} ${ARGN})
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}.exports)
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${exports}; local: *; };\n")
    target_link_options(${name} PRIVATE LINKER:--version-script=${script} LINKER:--gc-sections LINKER:--as-needed)
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FARSIDE_LIBRARY_DIR})
    if(SHARED IN_LIST ARGN)
        set(export EXPORT farside)
    endif()
    install(TARGETS ${name} ${export} DESTINATION ${FARSIDE_LIBRARY_DIR})
endfunction()

# Users link the library as farside::<name>, from the source tree or from find_package(farside).
function(farside_publish target name)
    add_library(farside::${name} ALIAS ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name}
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
    target_include_directories(${target} PUBLIC
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
endfunction()
