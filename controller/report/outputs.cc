#include "controller/report/outputs.h"

#include <filesystem>
#include <set>

#include "common/error.h"
#include "common/files.h"
#include "controller/report/json.h"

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
  };
  return kFormats;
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
    if (!settings.has(format.option)) continue;
    const std::string path = settings.text(format.option);
    if (!paths.insert(path).second) {
      throw bad_input("two outputs go to '" + path + "'; give each its own file");
    }
    check_replaceable(path);
    files_.push_back({path, format.render});
    const bool is_stream = path == "-" || std::filesystem::is_other(path);
    if (format.render == render_json && !is_stream) progress_paths_.push_back(path);
  }
}

bool Outputs::takes_stdout() const {
  return std::ranges::any_of(files_, [](const File& file) { return file.path == "-"; });
}

void Outputs::save_progress(const pb::Result& result) {
  // The allowance lets a short run save each of its few phases.
  constexpr Nanos kAllowance = 20ms;
  const Instant now = monotonic_now();
  if (progress_paths_.empty() || spent_saving_ > kAllowance + ((now - began_) / 100)) return;
  const std::string json = render_json(result);
  for (const std::string& path : progress_paths_) {
    try {
      replace_file(path, json);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The test itself may have filled that disk for now. finish() tries again, and reports.
    }
  }
  spent_saving_ += monotonic_now() - now;
}

std::vector<std::string> Outputs::finish(const pb::Result& result) {
  std::vector<std::string> errors;
  for (const File& file : files_) {
    try {
      replace_file(file.path, file.render(result));
    } catch (const Error& error) {
      errors.emplace_back(error.what());
    }
  }
  return errors;
}

}  // namespace lockstep
