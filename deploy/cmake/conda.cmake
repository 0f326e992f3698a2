# A CMake toolchain file for the directory that deploy/conda/toolchain prints, which is given as
# LOCKSTEP_TOOLCHAIN. It uses nothing of the machine that builds.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LOCKSTEP_TOOLCHAIN)
cmake_path(GET LOCKSTEP_TOOLCHAIN FILENAME LOCKSTEP_ARCHITECTURE)
set(conda_triple ${LOCKSTEP_ARCHITECTURE}-conda-linux-gnu)
set(conda_tools ${LOCKSTEP_TOOLCHAIN}/tools/bin)
set(conda_headers ${LOCKSTEP_TOOLCHAIN}/headers)
set(conda_libraries ${LOCKSTEP_TOOLCHAIN}/libraries)

if(NOT LOCKSTEP_ARCHITECTURE STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${LOCKSTEP_ARCHITECTURE})
endif()
set(CMAKE_CXX_COMPILER ${conda_tools}/${conda_triple}-g++)
set(CMAKE_MAKE_PROGRAM ${conda_tools}/ninja CACHE FILEPATH "")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The C library is old. The kernel's headers need not be.
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${conda_libraries}/include ${conda_headers}/include
                                           ${conda_headers}/${conda_triple}/sysroot/usr/include)
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "-pthread -L${conda_libraries}/lib -Wl,-rpath-link,${conda_libraries}/lib -Wl,--enable-new-dtags")
set(CMAKE_CXX_STANDARD_LIBRARIES "-lrt -ldl -lutil")

set(CMAKE_BUILD_RPATH ${conda_libraries}/lib)

set(CMAKE_PREFIX_PATH ${conda_libraries} ${conda_headers} ${LOCKSTEP_TOOLCHAIN}/tests)
set(CMAKE_PROGRAM_PATH ${conda_tools})
set(CMAKE_FIND_ROOT_PATH ${LOCKSTEP_TOOLCHAIN})
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(PKG_CONFIG_EXECUTABLE ${conda_tools}/pkg-config CACHE FILEPATH "")
set(PKG_CONFIG_USE_CMAKE_PREFIX_PATH OFF)
set(ENV{PKG_CONFIG_LIBDIR} ${conda_libraries}/lib/pkgconfig:${CMAKE_CURRENT_LIST_DIR}/../conda)
set(PROTOC ${conda_tools}/protoc CACHE FILEPATH "")
set(GRPC_PLUGIN ${conda_tools}/grpc_cpp_plugin CACHE FILEPATH "")
file(GLOB_RECURSE conda_plotly ${conda_headers}/plotly.min.js)
list(GET conda_plotly 0 conda_plotly)
set(PLOTLY_JS "${conda_plotly}" CACHE FILEPATH "")
