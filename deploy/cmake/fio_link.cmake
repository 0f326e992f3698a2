# Called by the name fio, lockstep runs 'lockstep fio'. The link has a directory of its own, so that
# it takes the real fio's place only for those who put that directory on their PATH.

install(CODE "set(directory \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/libexec/lockstep\")
  file(MAKE_DIRECTORY \"\${directory}\")
  file(CREATE_LINK ../../${CMAKE_INSTALL_BINDIR}/lockstep \"\${directory}/fio\" SYMBOLIC)")
