# The model must hold as it is, and fail without each of the steps.
function(model_tests model)
    set(check ${CMAKE_CURRENT_SOURCE_DIR}/check ${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml)
    farside_test(model/${model} ${check})
    foreach(step IN LISTS ARGN)
        string(TOUPPER WITHOUT_${step} switch)
        farside_test(model/${model}/without_${step} ${check} ${switch})
    endforeach()
endfunction()

if(NOT FARSIDE_SANITIZE)  # They run none of the library's code.
    model_tests(lock conflict_check empty_check compare share_wait)
    model_tests(wake rung_check staging_first second_look)
    model_tests(rails read_back every_rail stripe_flush home_only)
endif()
