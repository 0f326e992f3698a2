lockstep_library(lockstep_common)
target_link_libraries(lockstep_common PUBLIC lockstep_proto PRIVATE OpenSSL::Crypto)

configure_file(version.cc.in version.cc)
target_sources(lockstep_common PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/version.cc)
