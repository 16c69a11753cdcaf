# Defines <abi>::headers and <abi>::library for each ABI. FindMPI knows only one MPI at a time.
find_package(PkgConfig REQUIRED)
set(openmpi_package ompi-c)
set(mpich_package mpich)

foreach(abi IN LISTS FARSIDE_ABIS)
    pkg_check_modules(${abi} REQUIRED ${${abi}_package})
    add_library(${abi}::headers INTERFACE IMPORTED)
    target_include_directories(${abi}::headers INTERFACE ${${abi}_INCLUDE_DIRS})
    target_compile_definitions(${abi}::headers INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

    find_library(${abi}_library NAMES mpich mpi PATHS ${${abi}_LIBRARY_DIRS} NO_DEFAULT_PATH NAMES_PER_DIR REQUIRED)
    add_library(${abi}::library INTERFACE IMPORTED)
    target_link_libraries(${abi}::library INTERFACE ${abi}::headers ${${abi}_library})
endforeach()
