cmake_minimum_required(VERSION 3.25)
project(Lockstep VERSION 0.3.0 DESCRIPTION "Distributed benchmarking" LANGUAGES CXX)

option(LOCKSTEP_TESTS "Build the tests and benchmarks" OFF)
option(LOCKSTEP_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
include(deploy/cmake/toolchain.cmake)
include(deploy/cmake/dependencies.cmake)
include(deploy/cmake/targets.cmake)

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(agent)
add_subdirectory(controller)
include(deploy/cmake/fio_link.cmake)
include(deploy/cmake/iozone_link.cmake)
include(deploy/cmake/packaging.cmake)

if(LOCKSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
