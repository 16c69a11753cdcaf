# What is installed besides the programs and libraries. Nothing in it names the prefix, so an installation can be moved.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/farside DESTINATION include)
install(FILES docs/farside.1 DESTINATION share/man/man1)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/farside)
install(DIRECTORY docs DESTINATION share/doc/farside FILES_MATCHING PATTERN *.md PATTERN *.svg)

install(EXPORT farside NAMESPACE farside:: FILE farside-config.cmake DESTINATION lib/cmake/farside)
write_basic_package_version_file(farside-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/farside-config-version.cmake DESTINATION lib/cmake/farside)

function(farside_describe_for_pkg_config name directory library)
    file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
prefix=${pcfiledir}/../..
libdir=${prefix}/@directory@

Name: @name@
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${prefix}/include
Libs: -L${libdir} -Wl,-rpath,${libdir} -l@library@
]])
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()
farside_describe_for_pkg_config(farside lib farside)
farside_describe_for_pkg_config(farside-mpi ${FARSIDE_LIBRARY_DIR} farside_mpi)

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR DEB)
    set(CPACK_PACKAGE_CONTACT "The Farside developers")
    set(CPACK_STRIP_FILES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION science)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "mpi-default-bin, ibverbs-providers")
    include(CPack)
endif()
