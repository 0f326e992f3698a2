# Called by the name iozone, lockstep runs 'lockstep iozone'.

add_custom_target(iozone ALL VERBATIM
  COMMAND ${CMAKE_COMMAND} -E create_symlink lockstep $<TARGET_FILE_DIR:lockstep>/iozone)

# An IOzone that is already in the prefix is kept. A package makes its link as it is installed.
install(CODE "set(link \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/iozone\")
  if(NOT EXISTS \"\${link}\" AND NOT link MATCHES \"/_CPack_Packages/.*/(DEB|RPM)/\")
    cmake_path(GET link PARENT_PATH programs)
    file(MAKE_DIRECTORY \"\${programs}\")
    file(CREATE_LINK lockstep \"\${link}\" SYMBOLIC)
  endif()")
