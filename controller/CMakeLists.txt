pkg_check_modules(XLSXWRITER REQUIRED IMPORTED_TARGET xlsxwriter)
pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-cpp)
find_package(SQLite3 REQUIRED)
# The newest CMake has renamed it.
if(NOT TARGET SQLite3::SQLite3)
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()

# From the ground floor up.
lockstep_room(model LINKS lockstep_common Boost::json)
lockstep_room(trace LINKS lockstep_common Boost::headers)

lockstep_room(coordinator USES model)
lockstep_room(fleet USES model LINKS Boost::headers PkgConfig::YAML)
lockstep_room(analysis USES model LINKS Boost::headers)

lockstep_room(session USES analysis coordinator fleet)

lockstep_room(search USES analysis)

lockstep_room(storage USES search session)
lockstep_room(store USES analysis LINKS SQLite3::SQLite3)

lockstep_room(remote USES store)
lockstep_room(events USES store LINKS Boost::url OpenSSL::SSL)

lockstep_room(report USES session store LINKS PkgConfig::XLSXWRITER)
include(report/page_assets.cmake)
lockstep_embed_page(lockstep_controller_report)

lockstep_room(compare USES report)
lockstep_room(families/disk USES storage)
lockstep_room(families/files USES storage)
lockstep_room(families/gpu USES session)
lockstep_room(families/integrity USES storage store LINKS OpenSSL::Crypto)
lockstep_room(families/kernels USES session)
lockstep_room(families/meta USES storage)
lockstep_room(families/net USES search session)
lockstep_room(families/replay USES storage trace)
lockstep_room(families/survey USES families/disk families/gpu families/kernels families/meta
                                   families/net report)
lockstep_room(families/xor USES session)
lockstep_room(families USES families/files families/integrity families/replay families/survey
                            families/xor)

lockstep_room(run USES events families remote report LINKS PkgConfig::TOML)

lockstep_room(frontends/fio USES run)
lockstep_room(frontends/iozone USES run)
lockstep_room(frontends/plan_file USES run)
lockstep_room(frontends/record USES run)
lockstep_room(frontends/profile USES frontends/plan_file)
include(frontends/profile/shipped_plans.cmake)
lockstep_embed_plans(lockstep_controller_frontends_profile)

lockstep_room(service USES compare frontends/profile LINKS Boost::url OpenSSL::SSL)
set(page ${CMAKE_CURRENT_SOURCE_DIR}/service/page)
set(charts ${CMAKE_CURRENT_SOURCE_DIR}/report/page)
file(GLOB views CONFIGURE_DEPENDS ${page}/*_view.js)
lockstep_embed(lockstep_controller_service web_document ${page}/index.html)
lockstep_embed(lockstep_controller_service web_style ${page}/style.css)
lockstep_embed(lockstep_controller_service web_script
               ${charts}/units.js ${charts}/canvas.js ${page}/parts.js ${page}/redraw.js
               ${views} ${page}/app.js)

lockstep_room(cli USES frontends/fio frontends/iozone frontends/profile frontends/record service)
# See cli/exhaustion.cc.
target_link_options(lockstep_controller_cli INTERFACE LINKER:--wrap=pthread_create)

set(light cli compare events remote run search service frontends_fio frontends_iozone
          frontends_plan_file frontends_profile families families_disk families_files families_gpu
          families_kernels families_meta families_replay families_survey families_xor)
list(TRANSFORM light PREPEND lockstep_controller_)
lockstep_optimise_less(${light})

lockstep_program(lockstep lockstep_controller_cli)
