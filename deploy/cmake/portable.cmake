# How a build with deploy/conda's toolchain is installed and packaged. The programs lie with their
# libraries in lib/lockstep, and bin holds links. A search path of $ORIGIN alone stays safe wherever
# --push puts the agent.

set(LOCKSTEP_OTHER_AGENTS "" CACHE PATH "Holds a directory of files to push for each architecture")
set(bundle "${PROJECT_SOURCE_DIR}/deploy/conda/bundle")
set(staged "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}")

foreach(program lockstep lockstep-agent)
  set_target_properties(${program} PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS ${program} DESTINATION lib/lockstep COMPONENT ${program})
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${bundle}\" libraries
      \"${LOCKSTEP_TOOLCHAIN}\" \"${staged}/lib/lockstep\" \"$<TARGET_FILE:${program}>\")
    # The compiler has added its own directory, also to libraries that were built from source.
    file(GLOB bundled LIST_DIRECTORIES false \"${staged}/lib/lockstep/*\")
    foreach(file IN LISTS bundled)
      file(READ_ELF \"\${file}\" RPATH rpath RUNPATH runpath)
      if(\"\${rpath}\${runpath}\" MATCHES /tools/lib)
        file(RPATH_SET FILE \"\${file}\" NEW_RPATH \"$ORIGIN\")
      endif()
      unset(rpath)
      unset(runpath)
    endforeach()
    file(MAKE_DIRECTORY \"${staged}/bin\")
    file(CREATE_LINK ../lib/lockstep/${program} \"${staged}/bin/${program}\" SYMBOLIC)"
    COMPONENT ${program})
endforeach()

install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${bundle}\" licences
  \"${LOCKSTEP_TOOLCHAIN}\" \"${staged}/share/doc/lockstep/licences\")")
if(LOCKSTEP_OTHER_AGENTS)
  install(DIRECTORY ${LOCKSTEP_OTHER_AGENTS}/ DESTINATION lib/lockstep USE_SOURCE_PERMISSIONS
          REGEX "/${LOCKSTEP_ARCHITECTURE}$" EXCLUDE)
endif()

set(CPACK_PACKAGE_FILE_NAME lockstep-${PROJECT_VERSION}-linux-${LOCKSTEP_ARCHITECTURE})
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS OFF)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.17)")
string(REPLACE x86_64 amd64 debian_architecture ${LOCKSTEP_ARCHITECTURE})
string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${debian_architecture})

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${LOCKSTEP_ARCHITECTURE})
set(CPACK_RPM_PACKAGE_LICENSE "See /usr/share/doc/lockstep/licences")
set(CPACK_RPM_PACKAGE_DESCRIPTION "${CPACK_PACKAGE_DESCRIPTION}")
# The libraries are private: the package neither offers them nor asks for them.
set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.17")
set(CPACK_RPM_COMPRESSION_TYPE gzip)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}\n%define _build_id_links none")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${PROJECT_SOURCE_DIR}/deploy/rpm/post)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${PROJECT_SOURCE_DIR}/deploy/rpm/preun)
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/lib/systemd /usr/lib/systemd/system /usr/lib/sysusers.d /usr/share/man /usr/share/man/man1
    /usr/libexec /usr/share/bash-completion /usr/share/bash-completion/completions)
set(CPACK_VERBATIM_VARIABLES ON)
