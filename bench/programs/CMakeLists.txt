# scripts/compare-programs builds these itself. The targets give scripts/lint their flags.
foreach(abi IN LISTS FARSIDE_ABIS)
    add_library(programs_${abi} OBJECT EXCLUDE_FROM_ALL hash_table.c one_sided_time.c)
    set_target_properties(programs_${abi} PROPERTIES UNITY_BUILD OFF)
    target_link_libraries(programs_${abi} PRIVATE ${abi}::headers)
endforeach()
