# Libraries that both programs use. Each program finds its own in its CMakeLists.txt.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(fmt REQUIRED)
if(NOT LOCKSTEP_TOOLCHAIN)
  find_package(CLI11 REQUIRED)
  # So that hosts need no further package.
  set(Boost_USE_STATIC_LIBS ON)
endif()
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url)
find_library(UTF8PROC NAMES libutf8proc.a utf8proc REQUIRED)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

add_library(rpc INTERFACE)

# Protobuf has had CMake files of its own since release 22, and pkg-config takes minutes to walk
# the Abseil that it needs.
find_package(protobuf CONFIG QUIET)
if(protobuf_FOUND)
  find_package(gRPC CONFIG REQUIRED)
  find_library(RE2 re2 REQUIRED)
  target_link_libraries(rpc INTERFACE gRPC::grpc++_reflection gRPC::grpc++ protobuf::libprotobuf
                                      ${RE2})
  return()
endif()

# gRPC, protobuf and Abseil are some sixty shared libraries. Linked statically, a runner starts in
# a few milliseconds and a thousand agents fit on one machine. The rest stay shared, so that
# OpenSSL gets the system's security updates.
pkg_check_modules(RPC REQUIRED grpc++ protobuf re2)
set(rpc_names grpc++_reflection ${RPC_STATIC_LIBRARIES})
list(REMOVE_DUPLICATES rpc_names)
# Only a static OpenSSL would need this.
list(REMOVE_ITEM rpc_names zstd)
set(rpc_archives "")
set(rpc_shared "")
foreach(name IN LISTS rpc_names)
  if(name MATCHES "^(grpc|gpr|upb|address_sorting|absl_|protobuf|utf8_|re2)")
    find_library(RPC_LIBRARY_${name} NAMES lib${name}.a ${name} REQUIRED)
    list(APPEND rpc_archives ${RPC_LIBRARY_${name}})
  else()
    list(APPEND rpc_shared ${name})
  endif()
endforeach()
list(JOIN rpc_archives "," rpc_group)
target_link_libraries(rpc INTERFACE "$<LINK_GROUP:RESCAN,${rpc_group}>" ${rpc_shared}
                      Threads::Threads)
