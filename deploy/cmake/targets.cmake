# How Lockstep's own targets are declared.

# Every target shares one precompiled header of the libraries that nearly every file includes.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cc CONTENT "")
add_library(precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
target_link_libraries(precompiled PUBLIC fmt::fmt)
target_precompile_headers(precompiled PRIVATE
  <algorithm> <atomic> <chrono> <condition_variable> <filesystem> <fstream> <functional> <map>
  <memory> <mutex> <optional> <set> <span> <sstream> <string> <thread> <variant> <vector>
  <fmt/format.h> <google/protobuf/any.pb.h> <google/protobuf/struct.pb.h>)

function(lockstep_precompile target)
  target_link_libraries(${target} PUBLIC fmt::fmt)
  target_precompile_headers(${target} REUSE_FROM precompiled)
endfunction()

# Makes a library of the current folder's sources, main.cc aside. Its include root holds a link to
# this folder alone, so a target can include only the folders that it links to.
function(lockstep_library target)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(root ${PROJECT_BINARY_DIR}/include/${target})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC ${root})
  lockstep_precompile(${target})
endfunction()

function(lockstep_program name library)
  add_executable(${name} main.cc)
  target_link_libraries(${name} PRIVATE ${library})
  lockstep_precompile(${name})
  install(TARGETS ${name})
endfunction()
