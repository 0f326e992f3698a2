# How Lockstep's own targets are declared.

# Targets share a precompiled header of the libraries that nearly every file includes. GCC passes
# over one that was compiled with other definitions or flags, so -Og has its own.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cc CONTENT "")
foreach(target precompiled precompiled_lightly)
  add_library(${target} OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
  target_link_libraries(${target} PUBLIC fmt::fmt)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:rpc,INTERFACE_COMPILE_DEFINITIONS>)
  target_precompile_headers(${target} PRIVATE ${LOCKSTEP_OLD_GLIBC}
    <algorithm> <atomic> <chrono> <condition_variable> <filesystem> <fstream> <functional> <map>
    <memory> <mutex> <optional> <set> <span> <sstream> <string> <thread> <variant> <vector>
    <fmt/format.h> <google/protobuf/any.pb.h> <google/protobuf/struct.pb.h>)
endforeach()
target_compile_options(precompiled_lightly PRIVATE $<$<CONFIG:Release>:-Og>)

function(lockstep_precompile target)
  target_link_libraries(${target} PUBLIC fmt::fmt)
  target_precompile_headers(${target} REUSE_FROM precompiled)
endfunction()

# lockstep_join(VARIABLE NAME SOURCE...)
# Appends to VARIABLE a file that includes the sources, which then read and instantiate the
# libraries' headers once. That is most of a build's time. CMake's own unity files hold absolute
# paths, which would keep checkouts from sharing a cache.
function(lockstep_join variable name)
  set(text "")
  foreach(source IN LISTS ARGN)
    # Highway includes such a file again for each instruction set.
    file(STRINGS ${source} stands_alone REGEX "hwy/foreach_target.h")
    if(stands_alone)
      list(APPEND ${variable} ${source})
      # GCC cannot compile its AVX-512 code without optimising.
      set_property(SOURCE ${source} PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-O2>)
    else()
      file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
      string(APPEND text "#include \"${path}\"\n")
    endif()
  endforeach()
  set(joined ${PROJECT_BINARY_DIR}/joined/${name}.cc)
  file(CONFIGURE OUTPUT ${joined} CONTENT "${text}")
  set(${variable} ${${variable}} ${joined} PARENT_SCOPE)
endfunction()

# lockstep_room(FOLDER [USES FOLDER...] [LINKS LIBRARY...])
# Makes a library of one folder's sources; a subfolder is a room of its own. A room's include root
# holds a link to its folder alone, so it can include only what it uses, directly or not. Those
# rooms must be declared before it, so there can be no cycle.
function(lockstep_room folder)
  cmake_parse_arguments(PARSE_ARGV 1 room "" "" "USES;LINKS")
  cmake_path(ABSOLUTE_PATH folder NORMALIZE OUTPUT_VARIABLE directory)
  string(REGEX REPLACE "/$" "" directory ${directory})
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${directory})
  string(REPLACE "/" "_" target lockstep_${path})

  set(root ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${directory} ${root}/${path} SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cc)
  set(units "")
  lockstep_join(units ${path} ${sources})
  add_library(${target} STATIC ${units})
  target_include_directories(${target} PUBLIC ${root})
  target_link_libraries(${target} PUBLIC ${room_LINKS})
  lockstep_precompile(${target})

  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME program)
  foreach(used IN LISTS room_USES)
    string(REPLACE "/" "_" used_target lockstep_${program}/${used})
    if(NOT TARGET ${used_target})
      message(FATAL_ERROR "${path} may not use ${used}, which is not declared beneath it")
    endif()
    target_link_libraries(${target} PUBLIC ${used_target})
  endforeach()
endfunction()

# lockstep_optimise_less(TARGET...)
# For code that runs once for a command or a request, not for each operation. It halves its build.
function(lockstep_optimise_less)
  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og>)
    target_precompile_headers(${target} REUSE_FROM precompiled_lightly)
  endforeach()
endfunction()

function(lockstep_program name)
  add_executable(${name} main.cc)
  target_link_libraries(${name} PRIVATE ${ARGN})
  lockstep_precompile(${name})
  lockstep_optimise_less(${name})
  if(NOT LOCKSTEP_TOOLCHAIN)
    install(TARGETS ${name})
  endif()
endfunction()

# lockstep_embed(TARGET NAME FILE...)
# Defines `std::string_view lockstep::NAME()` in the target, which gives the files, joined.
function(lockstep_embed target name)
  set(digest "")
  set(includes "")
  foreach(path IN LISTS ARGN)
    file(SHA256 ${path} own_digest)
    string(SHA256 digest "${digest}${own_digest}")
    string(APPEND includes ".incbin \\\"${path}\\\"\\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.cc.in ${name}.cc @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
endfunction()
