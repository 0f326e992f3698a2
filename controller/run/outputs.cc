#include "controller/run/outputs.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <set>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "controller/report/formats.h"
#include "controller/store/history.h"
#include "controller/store/json.h"

namespace lockstep {
namespace {

struct OutputFormat {
  std::string option;
  std::string help;
  std::string (*render)(const pb::Result&);
};

const std::vector<OutputFormat>& output_formats() {
  static const std::vector<OutputFormat> kFormats = {
      {"json", "The whole result; - is standard output", render_json},
      {"html", "One page with charts, which needs no network", render_html},
      {"xlsx", "A workbook with charts", render_xlsx},
      {"csv", "A row for each figure", render_csv},
      {"host-csv", "A row for each host, or pair of hosts, of each figure", render_host_csv},
      {"hgrm", "Latencies for HdrHistogram's plotter", render_hgrm},
      {"gbench", "Google Benchmark's JSON", render_gbench},
      {"prometheus", "Prometheus's text format", render_prometheus},
  };
  return kFormats;
}

// The same for every spelling of one file's path.
std::string output_identity(const std::string& path) {
  if (path == "-" || path == "/dev/stdout") return "-";
  std::error_code error;
  const auto real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? path : real.string();
}

template <typename Save>
std::optional<std::string> error_of_saving(const Save& save) {
  try {
    save();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

Options output_options() {
  Options options;
  for (const OutputFormat& format : output_formats()) {
    options.push_back(
        {.name = format.option, .group = "Output", .help = format.help, .placeholder = "FILE"});
  }
  return options;
}

Outputs::Outputs(const Settings& settings) {
  std::set<std::string> paths;
  for (const OutputFormat& format : output_formats()) {
    if (!settings.defines(format.option) || !settings.has(format.option)) continue;
    const std::string path = settings.text(format.option);
    if (!paths.insert(output_identity(path)).second) {
      throw bad_input("two outputs go to '" + path + "'; give each its own file");
    }
    check_replaceable(path);
    files_.push_back({path, format.render});
    const bool is_stream = path == "-" || std::filesystem::is_other(path);
    if (format.render == render_json && !is_stream) progress_paths_.push_back(path);
  }
}

bool Outputs::takes_stdout() const {
  return std::ranges::any_of(files_,
                             [](const File& file) { return output_identity(file.path) == "-"; });
}

void Outputs::refuse_to_replace(const std::string& input) const {
  for (const File& file : files_) {
    if (output_identity(file.path) != output_identity(input)) continue;
    throw bad_input("the output " + file.path +
                    " would replace this command's input; give it another name");
  }
}

void Outputs::save_to_history(const pb::Result& result, const std::string& json) {
  if (!keeps_history_) return;
  if (history_path_.empty()) history_path_ = new_history_path(result.run_id());
  replace_file(history_path_, json);
}

void Outputs::save_progress(const pb::Result& result) {
  keeps_history_ = true;
  // The allowance lets a short run save each of its few phases.
  constexpr Nanos kAllowance = 20ms;
  const Instant now = monotonic_now();
  if (spent_saving_ > kAllowance + ((now - began_) / 100)) return;
  const std::string json = render_json(result);
  // The test itself may have filled a disk for now. finish() tries again, and reports.
  for (const std::string& path : progress_paths_) {
    error_of_saving([&] { replace_file(path, json); });
  }
  error_of_saving([&] { save_to_history(result, json); });
  spent_saving_ += monotonic_now() - now;
}

std::vector<std::string> Outputs::finish(const pb::Result& result) {
  const std::string json = keeps_history_ ? render_json(result) : "";
  if (const auto error = error_of_saving([&] { save_to_history(result, json); })) {
    const std::string warning =
        "lockstep: this run is not in the history, which XDG_STATE_HOME can move: " +
        printable(*error) + "\n";
    std::fputs(warning.c_str(), stderr);
  }
  std::vector<std::string> errors;
  for (const File& file : files_) {
    const bool rendered = file.render == render_json && !json.empty();
    const auto error =
        error_of_saving([&] { replace_file(file.path, rendered ? json : file.render(result)); });
    if (error) errors.push_back(*error);
  }
  return errors;
}

}  // namespace lockstep
