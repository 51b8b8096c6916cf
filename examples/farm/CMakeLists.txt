# A program and a library with a stray -march, for x86-64. `run` builds it on a farm.
cmake_minimum_required(VERSION 3.21)
project(app C)

# Every compile, archive and link step publishes its output to $SUBTARGET_SERVER.
set(publish "subtarget check --publish \"${CMAKE_BINARY_DIR}/digests.txt\" --run --")
set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE "${publish}")
set_property(GLOBAL PROPERTY RULE_LAUNCH_LINK "${publish}")

add_library(dsp STATIC dot.c scale.c)
set_source_files_properties(dot.c PROPERTIES COMPILE_OPTIONS -march=haswell)
add_library(main OBJECT main.c)
add_executable(app)
target_link_libraries(app main dsp)
