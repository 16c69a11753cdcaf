foreach(spy verbs fabric)
    add_library(${spy}_spy MODULE ${spy}_spy.cpp)
    # Shells and launchers load them too, and have no sanitizer runtime.
    target_compile_options(${spy}_spy PRIVATE -O1 -fno-sanitize=all)
    target_link_options(${spy}_spy PRIVATE -fno-sanitize=all)
endforeach()
