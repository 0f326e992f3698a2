#pragma once

#include <ctime>
#include <string>
#include <string_view>

#include "controller/frontends/iozone/figures.h"

// IOzone's text, piece by piece so that it can be printed as the run goes. Other people's parsers
// depend on its tabs and trailing spaces.
namespace lockstep::iozone {

std::string banner();
// From the banner down to the table's header.
std::string preamble(const Request& request, std::time_t began);
std::string cell_opening(const Request& request, const Cell& cell);
// Throughput mode prints a block after each pass; table mode, nothing.
std::string pass_text(const Request& request, const Figures& figures, const Pass& pass,
                      const Cell& cell);
std::string cell_closing(const Request& request, const Figures& figures, const Cell& cell);
// The completion line, and the report of -R.
std::string ending(const Request& request, const Figures& figures);

std::string command_line(const Request& request);
// A line that IOzone's parsers pass over, whatever the text holds.
std::string remark(std::string_view text);

}  // namespace lockstep::iozone
