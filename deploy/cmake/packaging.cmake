# What is installed beside the programs, and the Debian package: `cpack --config build/CPackConfig.cmake`.

set(deploy ${PROJECT_SOURCE_DIR}/deploy)
set(LOCKSTEP_HELP_FROM ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} CACHE PATH "Programs that can run here")

install(FILES ${deploy}/systemd/lockstep-agent.service ${deploy}/systemd/lockstep-server.service
        DESTINATION lib/systemd/system)
install(FILES ${deploy}/systemd/lockstep.conf DESTINATION lib/sysusers.d)
install(FILES proto/service.proto proto/queue.proto proto/history.proto proto/plan.proto
              proto/result.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep/proto)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/lockstep)
install(DIRECTORY ${deploy}/kubernetes ${deploy}/monitoring ${deploy}/slurm
        DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/lockstep/examples)

foreach(program lockstep lockstep-agent)
  install(FILES ${deploy}/shell/completion.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  set(page ${PROJECT_BINARY_DIR}/${program}.1.gz)
  install(CODE "execute_process(
    COMMAND \"${deploy}/shell/man-page\" \"${LOCKSTEP_HELP_FROM}/${program}\"
    COMMAND gzip -9n OUTPUT_FILE \"${page}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME lockstep)
set(CPACK_PACKAGE_CONTACT "The Lockstep developers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_DESCRIPTION
    "Runs file, network, memory and processor benchmarks on many hosts at one\ninstant, and reports each number with its evidence.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libopenblas0, ocl-icd-libopencl1, openssh-client, slurm-client, strace")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${deploy}/debian/postinst ${deploy}/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
if(LOCKSTEP_TOOLCHAIN)
  include(${deploy}/cmake/portable.cmake)
endif()
include(CPack)
