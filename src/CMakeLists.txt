# The paths of small operations cross several layers, and must be inlined across them.
if(NOT FARSIDE_SANITIZE)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
    set_source_files_properties(data/kernels.cpp data/scalar_kernels.cpp base/text.cpp cli/main.cpp
        mpi/preload/trampolines.cpp PROPERTIES COMPILE_OPTIONS -fno-lto)
endif()

# The builds for checks compile files in batches. These are slow, or have names or macros that would clash.
set_source_files_properties(base/hostility.cpp base/text.cpp data/kernels.cpp data/scalar_kernels.cpp
    transport/tcp/socket_link.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(farside_core STATIC
    base/backoff.cpp base/descriptor.cpp base/error.cpp base/fence.cpp base/machine.cpp base/settings.cpp
    base/hostility.cpp base/text.cpp
    data/kernels.cpp data/layout.cpp data/scalar_kernels.cpp
    transport/shm/arena.cpp transport/shm/arena_view.cpp transport/shm/endpoint.cpp transport/shm/handover.cpp
    transport/shm/ring.cpp transport/shm/ring_link.cpp
    transport/hostile/endpoint.cpp transport/hostile/origin_adapter.cpp transport/hostile/target_adapters.cpp
    transport/rdma/block_pool.cpp transport/rdma/channel.cpp transport/rdma/dialer.cpp transport/rdma/endpoint.cpp
    transport/rdma/origin_link.cpp transport/rdma/plug_in.cpp transport/rdma/port.cpp transport/rdma/session.cpp
    transport/rdma/work_queue.cpp
    transport/alarm.cpp transport/tcp/address.cpp
    transport/tcp/dialer.cpp transport/tcp/endpoint.cpp transport/tcp/page_lender.cpp
    transport/tcp/rails.cpp transport/tcp/reception.cpp transport/tcp/session.cpp transport/tcp/socket_link.cpp
    transport/tcp/stream.cpp
    agent/action.cpp agent/agent_thread.cpp agent/atomic_domain.cpp agent/executor.cpp agent/exposure.cpp agent/gate.cpp
    agent/enrolment.cpp agent/network_service.cpp agent/progress.cpp agent/requester.cpp agent/deliveries.cpp agent/requester_packing.cpp agent/validation.cpp
    engine/adapter_atomics.cpp engine/key_cache.cpp engine/offload.cpp engine/offload_planning.cpp engine/rail.cpp
    engine/collectives.cpp engine/directory.cpp engine/rounds.cpp
    engine/attachments.cpp engine/bulk.cpp engine/inbox.cpp engine/network.cpp engine/network_region.cpp
    engine/region_access.cpp engine/region_set.cpp engine/remote_attachments.cpp engine/remote_peer.cpp
    engine/runtime.cpp engine/striper.cpp engine/target.cpp engine/team.cpp engine/team_network.cpp
    window/active.cpp window/barrier.cpp window/epoch_lock.cpp window/lock_waits.cpp window/notifications.cpp
    window/passive.cpp window/shares.cpp window/tallies.cpp window/window.cpp window/word_service.cpp)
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
    pkg_check_modules(${name} IMPORTED_TARGET ${packages} hwloc>=2)
    if(${name}_FOUND)
        farside_add_module(farside_${name} "farside_survey" MODULE transport/rdma/locality.cpp ${ARGN})
        target_link_libraries(farside_${name} PRIVATE farside_core PkgConfig::${name})
        farside_precompile(farside_${name})
        target_link_options(farside_${name} PRIVATE ${own_runtime})
    endif()
endfunction()
farside_add_plug_in(verbs "libibverbs>=1.14;librdmacm"
    transport/verbs/adapter.cpp transport/verbs/place.cpp transport/verbs/queue_pair.cpp transport/verbs/survey.cpp)
farside_add_plug_in(ofi "libfabric>=1.11" transport/ofi/adapter.cpp transport/ofi/route.cpp transport/ofi/survey.cpp)

# The same for every ABI, and run once in a job.
add_library(farside_statistics STATIC EXCLUDE_FROM_ALL mpi/statistics/advice.cpp mpi/statistics/json_report.cpp
    mpi/statistics/records.cpp mpi/statistics/text_report.cpp)
target_link_libraries(farside_statistics PUBLIC farside_core PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(farside_statistics PRIVATE -Og -fno-lto)

foreach(abi IN LISTS FARSIDE_ABIS)
    farside_add_module(farside_${abi} "farside_entry_point"
        MODULE mpi/attributes.cpp mpi/basic_types.cpp mpi/blocking.cpp mpi/completion.cpp mpi/datatypes.cpp
        mpi/device_memory.cpp mpi/entry_points.cpp mpi/epochs.cpp mpi/errors.cpp mpi/final_report.cpp mpi/flatten.cpp
        mpi/hints.cpp mpi/host.cpp mpi/ledger.cpp mpi/lifetime.cpp mpi/long_waits.cpp mpi/memory.cpp mpi/notified.cpp
        mpi/operation.cpp mpi/party.cpp mpi/properties.cpp mpi/requests.cpp mpi/spawn.cpp mpi/status_arrays.cpp
        mpi/transfers.cpp mpi/world.cpp)
    target_link_libraries(farside_${abi} PRIVATE farside_statistics ${abi}::headers)
    target_compile_definitions(farside_${abi} PRIVATE FARSIDE_LIB_TO_BIN="../../bin")
    farside_precompile(farside_${abi})
    target_link_options(farside_${abi} PRIVATE ${own_runtime})
endforeach()

# Programs that use mpi_ext.h link it, and `farside run` preloads it into the others.
farside_add_module(farside_mpi "Farside_*;MPI_*;PMPI_*;MPIX_*;PMPIX_*;mpi_*;pmpi_*;pmpir_*"
    SHARED mpi/preload/early.cpp mpi/preload/host_library.cpp mpi/preload/trampolines.cpp)
target_include_directories(farside_mpi PRIVATE .)
farside_publish(farside_mpi mpi)
target_compile_options(farside_mpi PRIVATE -fno-exceptions)
target_link_options(farside_mpi PRIVATE ${own_runtime})
if(FARSIDE_SANITIZE)
    # Shells and launchers load it too, and have no sanitizer runtime.
    target_compile_options(farside_mpi PRIVATE -fno-sanitize=all)
    target_link_options(farside_mpi PRIVATE -fno-sanitize=all)
endif()

add_library(farside_native OBJECT
    native/chain.cpp native/chain_plan.cpp native/channel.cpp native/credit.cpp native/gathering.cpp native/group.cpp
    native/key.cpp native/meeting_point.cpp native/membership.cpp native/opened_region.cpp native/region.cpp
    native/registration.cpp native/remote_region.cpp native/rendezvous.cpp native/request.cpp native/transfer.cpp
    native/waiting.cpp)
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

add_executable(farside cli/bench.cpp cli/host_mpi.cpp cli/info.cpp cli/main.cpp cli/run.cpp cli/static_mpi.cpp)
target_link_libraries(farside PRIVATE farside_core CLI11::CLI11)
target_compile_definitions(farside PRIVATE
    FARSIDE_VERSION="${PROJECT_VERSION}" FARSIDE_BIN_TO_LIB="../${FARSIDE_LIBRARY_DIR}")
set_target_properties(farside PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS farside DESTINATION bin)
