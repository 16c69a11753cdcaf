# Programs that reach MPI through Fortran and through other people's runtimes. Included for each host.
set(clients ${CMAKE_CURRENT_LIST_DIR})
set(checked env LD_PRELOAD=$<TARGET_FILE:assert_served_${abi}> ${on_farside})

set(bindings MPIF_H MPI MPI_F08)
set(fortran mpif90.${abi})
if(host STREQUAL impi)
    set(bindings MPIF_H MPI)  # Its runtime package has no modules, and the ABI does not cover mpi_f08.
elseif(NOT host MATCHES "4$")
    set(bin ${FARSIDE_HOSTS_DIR}/${host}/bin)
    set(fortran "MPICH_FC=${bin}/gfortran;${bin}/mpifort")
endif()
foreach(binding IN LISTS bindings)
    string(TOLOWER ${binding} name)
    build_with_wrapper(${host}_${name} "${fortran}" ${CMAKE_CURRENT_SOURCE_DIR}/fortran/bindings.F90
        -DUSE_${binding} -fallow-argument-mismatch)
    farside_test(${host}/fortran/${name} ${expect} --once "fortran: OK" -- ${job} 2 ${on_farside} ${host}_${name}/program)
endforeach()

if(NOT TARGET global_arrays_${abi})
    build_with_wrapper(coarray_${abi} mpif90.${abi} ${clients}/rma_coarray.f90 -fcoarray=lib -lcaf_${abi})
    add_executable(global_arrays_${abi} ${clients}/rma_ga.c)
    target_link_libraries(global_arrays_${abi} PRIVATE
        ga-${abi} armci-${abi} scalapack-${abi} lapack blas gfortran m ${abi}::library)
endif()

set(ending "")
if(host STREQUAL mpich5)
    set(ending --may-fail)  # It aborts over a message that OpenCoarrays leaves unmatched at shutdown.
endif()
foreach(transport shm tcp hostile)
    set(pair ${job} 2)
    if(transport STREQUAL hostile)
        set(pair ${job} 2 env FARSIDE_HOSTILE=1)
    endif()
    if(transport STREQUAL tcp)
        set(pair ${mpi_run} --hosts 2 --rails fast,fast ${host} 2)
    endif()
    set(client ${host}/client/${transport})
    set(is_served --some "assert_served: ${transport}")
    farside_test(${client}/coarray ${expect} ${ending} ${is_served} --once "coarray: OK"
        -- ${pair} ${checked} ${CMAKE_CURRENT_BINARY_DIR}/coarray_${abi}/program)
    foreach(mode ARMCI_USE_WIN_ALLOCATE=1 ARMCI_USE_WIN_ALLOCATE=0 ARMCI_RMA_ATOMICITY=0 ARMCI_STRIDED_METHOD=DIRECT)
        farside_test(${client}/global_arrays/${mode} ${expect} ${is_served} --once "ga: OK"
            -- ${pair} env ${mode} ${checked} $<TARGET_FILE:global_arrays_${abi}>)
    endforeach()
    if(abi STREQUAL openmpi)  # Debian builds mpi4py for no other.
        farside_test(${client}/mpi4py ${expect} ${is_served} --once "mpi4py: OK"
            -- ${pair} ${checked} /usr/bin/python3 ${clients}/rma_mpi4py.py)
    endif()

    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${host}_nwchem)
    if(transport STREQUAL shm OR NOT host STREQUAL ompi4)  # It is slow, and the network hardly depends on the host.
        farside_test(${client}/nwchem ${expect} ${is_served}
            --once "Total SCF energy = +-76\\.026772(0|1)" --once "CCSD\\(T\\) total energy / hartree += +-76\\.243158(1|2)"
            -- env --chdir=${host}_nwchem ${pair} ${checked} nwchem.${abi} ${clients}/water.nw)
    endif()
    farside_test(${client}/example ${expect} ${is_served} --once "all counts right"
        -- ${pair} ${checked} $<TARGET_FILE:histogram_${abi}>)
endforeach()
