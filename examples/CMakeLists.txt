foreach(abi IN LISTS FARSIDE_ABIS)
    add_executable(histogram_${abi} histogram.c)
    target_link_libraries(histogram_${abi} PRIVATE ${abi}::library)
endforeach()
