#include "controller/run/outputs.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/console.h"
#include "common/error.h"
#include "common/files.h"
#include "common/output_place.h"
#include "common/text.h"
#include "controller/events/run_event.h"
#include "controller/report/formats.h"
#include "controller/run/redact.h"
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
      {"junit", "The checks as JUnit XML, for CI", render_junit},
      {"hgrm", "Latencies for HdrHistogram's plotter", render_hgrm},
      {"gbench", "Google Benchmark's JSON", render_gbench},
      {"prometheus", "Prometheus's text format", render_prometheus},
  };
  return kFormats;
}

bool is_file_with_content(const std::string& path) {
  std::error_code absent;
  return locate_output(path).kind == OutputPlace::Kind::kFile &&
         std::filesystem::file_size(path, absent) > 0 && !absent;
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

bool are_one_file(const std::string& one, const std::string& other) {
  const OutputPlace place = locate_output(one);
  std::error_code absent;
  return place == locate_output(other) || (place.kind == OutputPlace::Kind::kFile &&
                                           std::filesystem::equivalent(one, other, absent));
}

Options output_options() {
  Options options;
  for (const OutputFormat& format : output_formats()) {
    options.push_back(Option::text(format.option, "FILE", format.help).in("Output"));
  }
  options.push_back(
      Option::flag(
          "redact",
          "Keep only the figures and settings in those files: no names, paths, title or notes")
          .in("Output"));
  options.push_back(Option::flag("verbose", "Show the counters behind each figure").in("Output"));
  return options;
}

Renderer renderer_of(const std::string& option) {
  const auto found = std::ranges::find(output_formats(), option, &OutputFormat::option);
  return found == output_formats().end() ? nullptr : found->render;
}

Outputs::Outputs(const Settings& settings)
    : redacts_(settings.defines("redact") && settings.flag("redact")),
      verbose_(settings.is_on("verbose")),
      announcer_(std::make_unique<Announcer>(settings, [](const std::string& text) {
        print_err("lockstep: " + printable(text) + "\n");
      })) {
  for (const char* live : {"series", "save-plan", "events"}) {
    if (!redacts_ || !settings.defines(live) || !settings.has(live)) continue;
    throw bad_input(std::string("--redact cannot remove names from --") + live +
                    "; drop it, and make the copy afterwards with 'lockstep report last --redact'");
  }
  std::vector<OutputFormat> formats = output_formats();
  // These are written elsewhere, but are kept apart from the rest and from the inputs here.
  formats.insert(formats.end(),
                 {{.option = "series"}, {.option = "save-plan"}, {.option = "events"}});
  for (const OutputFormat& format : formats) {
    if (!settings.defines(format.option) || !settings.has(format.option)) continue;
    const std::string path = settings.text(format.option);
    const auto is_same = [&](const File& file) { return are_one_file(file.path, path); };
    if (std::ranges::any_of(files_, is_same)) {
      throw bad_input("two outputs go to '" + path + "'; give each its own file");
    }
    check_replaceable(path);
    files_.push_back({path, format.render, is_file_with_content(path)});
  }
}

bool Outputs::takes_stdout() const {
  return std::ranges::any_of(files_, [](const File& file) { return are_one_file(file.path, "-"); });
}

void Outputs::refuse_to_replace(const std::string& input) const {
  for (const File& file : files_) {
    if (!are_one_file(file.path, input)) continue;
    throw bad_input("the output " + file.path +
                    " would replace this command's input; give it another name");
  }
}

const std::string& Outputs::history_path(const pb::Result& result) {
  if (history_path_.empty()) history_path_ = new_history_path(result.run_id());
  return history_path_;
}

void Outputs::save_progress(const pb::Result& result) {
  keeps_history_ = wants_history_;
  // finish() tries again, and reports.
  if (keeps_history_) error_of_saving([&] { running_.add_file(history_path(result)); });
  for (const File& file : files_) {
    if (redacts_) break;
    if (file.render != render_json || (file.had_content && result.results().empty())) continue;
    if (locate_output(file.path).kind == OutputPlace::Kind::kFile) running_.add_file(file.path);
  }
  running_.save(result);
}

std::vector<std::string> Outputs::finish(const pb::Result& result, ExitStatus status) {
  const bool refused = status == ExitStatus::kBadInput && result.results().empty();
  const std::string json = keeps_history_ ? render_json(result) : "";
  if (refused) {
    ::unlink(history_path_.c_str());
  } else if (keeps_history_) {
    if (const auto error = error_of_saving([&] { replace_file(history_path(result), json); })) {
      print_err("lockstep: this run is not in the history, which XDG_STATE_HOME can move: " +
                printable(*error) + "\n");
    }
  }
  if (const std::optional<pb::Event> event = event_of_run(result)) announcer_->announce(*event);
  std::vector<std::string> errors;
  const pb::Result copy = redacts_ ? redacted(result) : pb::Result();
  const pb::Result& shown = redacts_ ? copy : result;
  for (const File& file : files_) {
    if (file.render == nullptr || (refused && file.had_content)) continue;
    const bool rendered = file.render == render_json && !json.empty() && !redacts_;
    const auto error =
        error_of_saving([&] { replace_file(file.path, rendered ? json : file.render(shown)); });
    if (error) errors.push_back(*error);
  }
  return errors;
}

}  // namespace lockstep
