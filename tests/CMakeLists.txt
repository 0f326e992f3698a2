find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests include their own helpers as "tests/…", like any other folder.
set(include_root ${PROJECT_BINARY_DIR}/include/tests)
file(MAKE_DIRECTORY ${include_root})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/tests SYMBOLIC)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS unit/*.cc sim/*.cc)
# A file's unit follows from its name, so a new file changes one unit alone.
foreach(source IN LISTS test_sources)
  cmake_path(GET source FILENAME name)
  string(MD5 hash ${name})
  string(SUBSTRING ${hash} 0 1 digit)
  list(APPEND sources_${digit} ${source})
  list(APPEND digits ${digit})
endforeach()
list(REMOVE_DUPLICATES digits)
foreach(digit IN LISTS digits)
  lockstep_join(test_units tests/${digit} ${sources_${digit}})
endforeach()
add_executable(unit_tests ${test_units})
target_include_directories(unit_tests PRIVATE ${include_root})
target_link_libraries(unit_tests PRIVATE lockstep_agent_service lockstep_controller_cli
                                         GTest::gmock rapidcheck)
# The code under test is optimised. Optimising the tests too would triple their build time.
target_compile_options(unit_tests PRIVATE -O0)
target_precompile_headers(unit_tests PRIVATE ${LOCKSTEP_OLD_GLIBC}
  <algorithm> <chrono> <filesystem> <fstream> <map> <set> <span> <thread> <variant>
  <fmt/format.h> <google/protobuf/any.pb.h> <google/protobuf/struct.pb.h>
  <gmock/gmock.h> <gtest/gtest.h> <rapidcheck.h> <rapidcheck/gtest.h>)
# Only one file learns the checkout's path, so that checkouts share the others' cached objects.
set_source_files_properties(${PROJECT_BINARY_DIR}/source_directory.cc
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/source_directory.cc CONTENT
  "namespace lockstep { const char* source_directory() { return \"@PROJECT_SOURCE_DIR@\"; } }\n")
target_sources(unit_tests PRIVATE ${PROJECT_BINARY_DIR}/source_directory.cc)
add_test(NAME unit_tests COMMAND unit_tests)
