# The build tree is laid out like an installation, so the command finds its libraries the same way in both.
set(FARSIDE_LIBRARY_DIR lib/farside)

# A library that is loaded into other people's programs. It exports only `exports`, a list of patterns, and
# carries its own copy of the C++ runtime, so it works with whichever one the program brings.
function(farside_add_module name exports)
    add_library(${name} MODULE ${ARGN})
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}.exports)
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${exports}; local: *; };\n")
    target_link_options(${name} PRIVATE LINKER:--version-script=${script} LINKER:--gc-sections LINKER:--as-needed)
    if(NOT FARSIDE_SANITIZE)
        target_link_options(${name} PRIVATE -static-libstdc++)
    endif()
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FARSIDE_LIBRARY_DIR})
    install(TARGETS ${name} DESTINATION ${FARSIDE_LIBRARY_DIR})
endfunction()
