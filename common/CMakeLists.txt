lockstep_room(. LINKS lockstep_proto)
target_link_libraries(lockstep_common PRIVATE OpenSSL::Crypto Boost::url ${UTF8PROC})

configure_file(version.cc.in version.cc)
target_sources(lockstep_common PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/version.cc)
