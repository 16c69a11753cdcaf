# The paths of small operations cross several layers, and must be inlined across them.
if(NOT FARSIDE_SANITIZE)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
    set_source_files_properties(data/kernels.cpp data/scalar_kernels.cpp base/text.cpp cli/main.cpp
        mpi/preload/trampolines.cpp PROPERTIES COMPILE_OPTIONS -fno-lto)
endif()

# The builds for checks compile files in batches. These are slow, or have names or macros that would clash.
set_source_files_properties(base/hostility.cpp base/text.cpp data/kernels.cpp data/scalar_kernels.cpp
    transport/tcp/socket_link.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Sets `name` to the sources in the folders, without their sub-folders.
macro(sources_in name)
    set(patterns ${ARGN})
    list(TRANSFORM patterns APPEND /*.cpp)
    file(GLOB ${name} CONFIGURE_DEPENDS ${patterns})
endmacro()

sources_in(core base data transport transport/shm transport/hostile transport/rdma transport/tcp agent engine window)
list(FILTER core EXCLUDE REGEX transport/rdma/locality)  # It needs hwloc, and belongs to the plug-ins.
add_library(farside_core STATIC ${core})
target_include_directories(farside_core PUBLIC . ../include)
target_include_directories(farside_core SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(farside_core PUBLIC Threads::Threads)
farside_precompile(farside_core)
# Packing a few scalars into a vector makes later loads of them wait for the store.
target_compile_options(farside_core PUBLIC -fno-tree-slp-vectorize -fno-plt)
# A check that always passes is cheapest as a branch of its own.
target_compile_options(farside_core PUBLIC $<$<CXX_COMPILER_ID:GNU>:--param=logical-op-non-short-circuit=0>)

# What is preloaded carries its own copy of the C++ runtime, so it works with whichever one the program brings.
if(NOT FARSIDE_SANITIZE)
    set(own_runtime -static-libstdc++)
endif()

# The plug-ins. Each is built if its library is found, and loaded only when it may be needed.
function(farside_add_plug_in name packages)
    sources_in(plug_in transport/${name})
    pkg_check_modules(${name} IMPORTED_TARGET ${packages} hwloc>=2)
    if(${name}_FOUND)
        farside_add_module(farside_${name} "farside_survey" MODULE transport/rdma/locality.cpp ${plug_in})
        target_link_libraries(farside_${name} PRIVATE farside_core PkgConfig::${name})
        farside_precompile(farside_${name})
        target_link_options(farside_${name} PRIVATE ${own_runtime})
    endif()
endfunction()
farside_add_plug_in(verbs "libibverbs>=1.14;librdmacm")
farside_add_plug_in(ofi "libfabric>=1.11")

# The same for every ABI, and run once in a job.
sources_in(statistics mpi/statistics)
add_library(farside_statistics STATIC EXCLUDE_FROM_ALL ${statistics})
target_link_libraries(farside_statistics PUBLIC farside_core PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(farside_statistics PRIVATE -Og -fno-lto)

sources_in(front_end mpi)
foreach(abi IN LISTS FARSIDE_ABIS)
    farside_add_module(farside_${abi} "farside_entry_point" MODULE ${front_end})
    target_link_libraries(farside_${abi} PRIVATE farside_statistics ${abi}::headers)
    target_compile_definitions(farside_${abi} PRIVATE FARSIDE_LIB_TO_BIN="../../bin")
    farside_precompile(farside_${abi})
    target_link_options(farside_${abi} PRIVATE ${own_runtime})
endforeach()

# Programs that use mpi_ext.h link it, and `farside run` preloads it into the others.
sources_in(preload mpi/preload)
farside_add_module(farside_mpi "Farside_*;MPI*;PMPI*;mpi_*;pmpi_*;pmpir_*;ompi_cxx_*" SHARED ${preload})
target_include_directories(farside_mpi PRIVATE .)
farside_publish(farside_mpi mpi)
target_compile_options(farside_mpi PRIVATE -fno-exceptions)
target_link_options(farside_mpi PRIVATE ${own_runtime})
if(FARSIDE_SANITIZE)
    # Shells and launchers load it too, and have no sanitizer runtime.
    target_compile_options(farside_mpi PRIVATE -fno-sanitize=all)
    target_link_options(farside_mpi PRIVATE -fno-sanitize=all)
endif()

sources_in(native native)
add_library(farside_native OBJECT ${native})
target_link_libraries(farside_native PUBLIC farside_core PkgConfig::sodium)
farside_precompile(farside_native)
add_library(farside_library SHARED)
target_link_libraries(farside_library PRIVATE farside_native)
target_compile_features(farside_library PUBLIC cxx_std_20)
# Its threads outlive every group, so it must never be unloaded.
target_link_options(farside_library PRIVATE LINKER:-z,nodelete LINKER:--gc-sections LINKER:-Bsymbolic-functions
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
set_target_properties(farside_library PROPERTIES OUTPUT_NAME farside
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS farside_library EXPORT farside DESTINATION lib)
farside_publish(farside_library farside)

if(FARSIDE_SANITIZE)
    set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_OPTIONS -O0)  # Or it takes a minute.
endif()

sources_in(command cli)
add_executable(farside ${command})
target_link_libraries(farside PRIVATE farside_core CLI11::CLI11)
target_compile_definitions(farside PRIVATE
    FARSIDE_VERSION="${PROJECT_VERSION}" FARSIDE_BIN_TO_LIB="../${FARSIDE_LIBRARY_DIR}")
set_target_properties(farside PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS farside DESTINATION bin)
