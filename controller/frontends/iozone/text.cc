#include "controller/frontends/iozone/text.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"
#include "common/version.h"
#include "controller/frontends/iozone/matrix.h"
#include "controller/frontends/iozone/table_text.h"
#include "controller/frontends/iozone/throughput_text.h"

namespace lockstep::iozone {

// As long as IOzone's, since some scripts count lines.
std::string banner() {
  return fmt::format(
      "\tIozone: Lockstep {} in IOzone mode\n"
      "\t        Version $Revision: 3.508 $ is the IOzone whose output this follows.\n"
      "\t\tCompiled for {} bit mode.\n"
      "\t\tBuild: linux-lockstep \n"
      "\n"
      "\tThis is Lockstep, a separate program that takes IOzone's command lines.\n"
      "\tIOzone's defaults hold, so figures can be compared with old ones:\n"
      "\t    writes are flushed on the clock only with -e,\n"
      "\t    and reads come from the cache unless -I or -U prevents it.\n"
      "\tThe data never compresses.\n"
      "\tA zero is a pass that was skipped, never one that failed.\n"
      "\tDoubts about the figures follow the run, on standard error.\n"
      "\tAdd --json FILE or --html FILE for latencies and evidence,\n"
      "\tor try lockstep disk DIR, whose defaults measure the storage itself.\n"
      "\n",
      release_version(), sizeof(void*) * 8);
}

std::string remark(std::string_view text) {
  std::string line = printable(text);
  std::ranges::replace(line, '"', '\'');
  return "\t" + line + "\n";
}

std::string command_line(const Request& request) { return "iozone " + join(request.words, " "); }

std::string preamble(const Request& request, std::time_t began) {
  std::string text = banner();
  std::tm local{};
  ::localtime_r(&began, &local);
  text += fmt::format("\tRun began: {:%a %b %e %H:%M:%S %Y}\n\n", local);
  for (const std::string& echo : request.echoes) text += remark(echo);
  text += remark("Command line used: " + command_line(request));
  if (!request.has("O") && !request.has("N")) text += "\tOutput is in kBytes/sec\n";
  text += fmt::format(
      "\tTime Resolution = 0.000001 seconds.\n"
      "\tProcessor cache size set to {} kBytes.\n"
      "\tProcessor cache line size set to {} bytes.\n"
      "\tFile stride size set to {} * record size.\n",
      request.cache_kib, request.cache_line_bytes, request.stride);
  return text + (request.throughput() ? worker_range(request) : table_header(request));
}

std::string cell_opening(const Request& request, const Cell& cell) {
  return request.throughput() ? throughput_heading(request, cell) : "";
}

std::string pass_text(const Request& request, const Figures& figures, const Pass& pass,
                      const Cell& cell) {
  const Figure* figure = figures.find(pass, cell);
  return request.throughput() && figure != nullptr ? throughput_block(request, pass, *figure) : "";
}

std::string cell_closing(const Request& request, const Figures& figures, const Cell& cell) {
  if (!request.throughput()) return table_row(request, figures, cell);
  return request.cluster() && !request.has("w") ? "\tTest cleanup:\n\n" : "\n";
}

std::string ending(const Request& request, const Figures& figures) {
  std::string complete = "\niozone test complete.\n";
  if (!request.has("R")) return complete;
  const std::vector<Matrix> all = matrices(request, figures);
  return request.throughput() ? throughput_report(all) + complete : complete + table_report(all);
}

}  // namespace lockstep::iozone
