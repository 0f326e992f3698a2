# Builds the HTML report's style, its scripts and Plotly into `target`.
function(lockstep_embed_page target)
  find_file(PLOTLY_JS NAMES plotly.min.js plotly.js REQUIRED DOC "plotly.js 2, from python3-plotly"
            PATHS /usr/share/python3-plotly /usr/lib/python3/dist-packages/plotly/package_data)
  set(plotly ${CMAKE_CURRENT_BINARY_DIR}/plotly.js.gz)
  if(${PLOTLY_JS} IS_NEWER_THAN ${plotly})
    file(REAL_PATH ${PLOTLY_JS} plotly_source)
    execute_process(COMMAND gzip -nc ${plotly_source} OUTPUT_FILE ${plotly} COMMAND_ERROR_IS_FATAL ANY)
  endif()

  set(page ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/page)
  set(script units.js canvas.js sweep_charts.js detail_charts.js report.js)
  list(TRANSFORM script PREPEND ${page}/)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PLOTLY_JS})
  lockstep_embed(${target} page_style ${page}/style.css)
  lockstep_embed(${target} page_script ${script})
  lockstep_embed(${target} gzipped_plotly ${plotly})
endfunction()
