find_package(spdlog REQUIRED)
pkg_check_modules(AGENT_LIBRARIES REQUIRED IMPORTED_TARGET liburing hwloc libhwy)
# Apart from the others, whose directories would hide a newer libnfs that PKG_CONFIG_PATH names.
pkg_check_modules(LIBNFS REQUIRED IMPORTED_TARGET libnfs)
# Only the headers: the library is loaded at run time.
find_path(OPENCL_HEADERS CL/opencl.hpp REQUIRED)

# From the ground floor up.
lockstep_room(probes LINKS lockstep_common spdlog::spdlog Boost::headers PkgConfig::AGENT_LIBRARIES
                           ${CMAKE_DL_LIBS})

lockstep_room(core USES probes)

lockstep_room(data USES core)
lockstep_room(engines USES core)

lockstep_room(targets/volume USES data engines)
lockstep_room(targets/mounted USES targets/volume)
lockstep_room(targets/nfs USES targets/volume LINKS PkgConfig::LIBNFS)
lockstep_room(targets/s3 USES targets/volume LINKS Boost::url OpenSSL::SSL)
lockstep_room(targets USES targets/mounted targets/nfs targets/s3)

lockstep_room(workloads/kernels USES core)
lockstep_room(workloads/cpu USES workloads/kernels)
lockstep_room(workloads/mem USES workloads/kernels)
lockstep_room(workloads/os USES workloads/kernels)
lockstep_room(workloads/disk USES targets)
lockstep_room(workloads/files USES targets)
lockstep_room(workloads/gpu USES core)
target_include_directories(lockstep_agent_workloads_gpu SYSTEM PRIVATE ${OPENCL_HEADERS})
lockstep_room(workloads/integrity USES targets)
lockstep_room(workloads/meta USES targets)
lockstep_room(workloads/net USES core)
lockstep_room(workloads/replay USES targets)
lockstep_room(workloads/xor USES core)
lockstep_room(workloads USES workloads/cpu workloads/disk workloads/mem workloads/meta
                             workloads/net workloads/os workloads/xor workloads/gpu workloads/files
                             workloads/integrity workloads/replay)

lockstep_room(runner USES workloads)

lockstep_room(service USES runner)

lockstep_program(lockstep-agent lockstep_agent_service)
