#pragma once

#include <boost/crc.hpp>
#include <ostream>

#include "controller/trace/trace_lines.h"
#include "controller/trace/trace_sink.h"

namespace lockstep {

inline constexpr std::string_view kTraceWord = "lockstep-trace";

// Writes Lockstep's own format, which docs/replay.md describes.
class TraceWriter final : public TraceSink {
 public:
  TraceWriter(std::ostream& output, const PathTable& paths, bool redacts)
      : output_(output), paths_(paths), redacts_(redacts) {}

  void begin(bool has_durations) override;
  void take(uint64_t thread, const FileCall& call) override;
  void end(const Unseen& unseen) override;

 private:
  void write_line(std::string_view line);

  std::ostream& output_;
  const PathTable& paths_;
  bool redacts_;
  uint32_t named_ = 1;
  uint64_t lines_ = 0;
  boost::crc_32_type checksum_;
};

void read_trace_text(TraceLines& lines, PathTable& paths, TraceSink& sink);

}  // namespace lockstep
