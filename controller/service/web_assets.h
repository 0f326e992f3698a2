#pragma once

#include <string_view>

namespace lockstep {

// The files of page/, as they were when this program was built. The script begins with the report's
// units and charts, and the style goes after the report's.
std::string_view web_document();
std::string_view web_style();
std::string_view web_script();

}  // namespace lockstep
