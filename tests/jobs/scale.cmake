# Many ranks on many test hosts. Included for each host. MPICH's waits do not yield, so it would take hours.
if(FARSIDE_SANITIZE OR NOT host STREQUAL ompi4)
    return()
endif()
set(counts env FARSIDE_RAILS=rail1 FARSIDE_PORTS=61000-61100 ${suite} --gtest_filter=Scale.*)
set(patient env MPI_RUN_SECONDS=800 ${mpi_run} --rails fast,fast)
farside_test(${host}/scale/counts_of_8 ${patient} --hosts 4 ${host} 8 ${counts})

# The rest is for `make test-scale`.
add_test(NAME ${host}/scale/counts_of_32 CONFIGURATIONS full COMMAND ${patient} --hosts 8 ${host} 32 ${counts})
add_test(NAME ${host}/scale/counts_of_128 CONFIGURATIONS full COMMAND ${patient} --hosts 16 ${host} 128 ${counts})
add_test(NAME ${host}/scale/suite_on_128 CONFIGURATIONS full COMMAND ${patient} --hosts 16 ${host} 128 ${suite}
    --gtest_filter=Locks.*:*G1*/Created:*G2No*/Dynamic:*G2No*/Allocated:*Ring/Created:*Exclude*/Created:*Contention*/Allocated:*Unlike*)
