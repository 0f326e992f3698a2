#pragma once

#include <string_view>

namespace lockstep {

// The files of page/, and Plotly, as they were when this program was built.
std::string_view page_style();
std::string_view page_script();
std::string_view gzipped_plotly();

}  // namespace lockstep
