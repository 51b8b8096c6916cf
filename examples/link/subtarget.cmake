# subtarget_check_links(OPTION…) puts every link of the project behind `subtarget check OPTION… --run`,
# whatever its language, and whether its target is declared before or after the call.
function(subtarget_check_links)
  set_property(GLOBAL PROPERTY SUBTARGET_LAUNCHER subtarget check ${ARGN} --run --)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _subtarget_check_folder "${CMAKE_SOURCE_DIR}")
endfunction()

function(_subtarget_check_folder folder)
  get_property(launcher GLOBAL PROPERTY SUBTARGET_LAUNCHER)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(language C CXX OBJC OBJCXX)
    set_property(TARGET ${targets} PROPERTY ${language}_LINKER_LAUNCHER ${launcher})
  endforeach()
  get_directory_property(subfolders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(subfolder IN LISTS subfolders)
    _subtarget_check_folder("${subfolder}")
  endforeach()
endfunction()
