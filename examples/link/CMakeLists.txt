# A stray -march on one library. -DBITS_ARCH=rv64gc is the sound build.
cmake_minimum_required(VERSION 3.21)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_C_COMPILER_TARGET riscv64-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld")
project(app C)

include(subtarget.cmake)
subtarget_check_links(--baseline rv64gc)

set(BITS_ARCH rv64gc_zbb CACHE STRING "The ISA of the bits library")
add_compile_options(-march=rv64gc)
add_library(bits STATIC bits.c)
target_compile_options(bits PRIVATE -march=${BITS_ARCH})
add_executable(app main.c)
target_link_libraries(app bits)
