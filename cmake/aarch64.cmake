# A toolchain file for Debian's cross compiler with what scripts/unpack-packages has put into the build directory.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)  # Its notes are about linking with code from GCC 9 or earlier.
get_property(probing GLOBAL PROPERTY IN_TRY_COMPILE)
if(probing)  # A probe has a build directory of its own, but shares the environment.
    return()
endif()
set(packages ${CMAKE_BINARY_DIR}/packages)
set(CMAKE_PREFIX_PATH ${packages}/usr)
set(ENV{PKG_CONFIG_LIBDIR} ${packages}/usr/lib/aarch64-linux-gnu/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${packages})
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib)
