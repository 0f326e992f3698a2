find_package(spdlog REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
pkg_check_modules(AGENT_LIBRARIES REQUIRED IMPORTED_TARGET liburing hwloc libhwy)
# Apart from the others, whose directories would hide a newer libnfs that PKG_CONFIG_PATH names.
pkg_check_modules(LIBNFS REQUIRED IMPORTED_TARGET libnfs)

lockstep_library(lockstep_agent)
target_link_libraries(lockstep_agent
  PUBLIC lockstep_common spdlog::spdlog Boost::headers PkgConfig::AGENT_LIBRARIES
         PkgConfig::LIBNFS ${CMAKE_DL_LIBS})

lockstep_program(lockstep-agent lockstep_agent)
