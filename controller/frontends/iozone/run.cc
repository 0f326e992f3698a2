#include "controller/frontends/iozone/run.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <optional>

#include "common/console.h"
#include "common/files.h"
#include "common/text.h"
#include "controller/frontends/iozone/flags.h"
#include "controller/frontends/iozone/latency_files.h"
#include "controller/frontends/iozone/places.h"
#include "controller/frontends/iozone/remarks.h"
#include "controller/frontends/iozone/sheet.h"
#include "controller/frontends/iozone/text.h"
#include "controller/frontends/iozone/translate.h"
#include "controller/run/outputs.h"
#include "controller/run/run_plan.h"

namespace lockstep::iozone {
namespace {

// A script that runs again must replace its last report, but a slip must not destroy anything else.
void check_sheet_path(const std::string& path) {
  check_replaceable(path);
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return;
  std::string start(4, ' ');
  start.resize(std::ifstream(path, std::ios::binary).read(start.data(), 4).gcount());
  const bool is_sheet = start == std::string_view("\x09\x00\x04\x00", 4);
  const bool is_workbook = lower_case(path).ends_with(".xlsx") && start.starts_with("PK");
  if (start.empty() || is_sheet || is_workbook) return;
  throw bad_input(path + " is not an earlier report, and -b would overwrite it; move it away");
}

// Refuses, before the run, a report that could not be written or would replace a test file.
Settings output_settings(const Request& request, const Options& options) {
  Settings settings(options);
  std::vector<std::string> paths;
  for (const auto& [option, path] : request.outputs) {
    settings.set(option, path);
    if (option == "xlsx" && request.has("b")) check_sheet_path(path);
    paths.push_back(path);
  }
  if (request.has("dry-run")) settings.set("dry-run", "true");
  if (!request.sheet.empty()) {
    check_sheet_path(request.sheet);
    paths.push_back(request.sheet);
  }
  std::set<std::filesystem::path> taken;
  const auto resolved = [](const std::string& path) {
    std::error_code unreadable;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path), unreadable);
  };
  for (const FileSpot& place : places_of(request)) taken.insert(resolved(place.path()));
  if (request.has("+m")) taken.insert(resolved(request.client_file));
  for (const std::string& path : paths) {
    if (resolved(path).empty() || taken.insert(resolved(path)).second) continue;
    throw bad_input(path + " is named for two purposes; give each report a file of its own");
  }
  return settings;
}

void add_service_options(const Request& request, Settings& flags) {
  for (const auto& [name, value] : request.service_options) flags.add(name, value);
  if (request.service_options.empty()) return;
  if (!flags.given("server")) {
    throw bad_input(fmt::format("in IOzone mode, --{} is for a service; add --server",
                                request.service_options[0].first));
  }
  if (request.cluster()) throw bad_input("-+m names hosts of its own; run it without --server");
  if (request.has("Q"))
    throw bad_input("a service does not keep what -Q writes; run it without --server");
  if (flags.flag("detach") && (!request.sheet.empty() || request.has("+z"))) {
    throw bad_input("--detach does not wait to write the files of -b and -+z; drop one of them");
  }
}

// Prints IOzone's text, and writes its latency files, as the run goes.
class Narrator {
 public:
  using Print = void (*)(const std::string&);

  Narrator(const Request& request, Print print)
      : request_(request), print_(print), figures_(request), latency_files_(request) {
    latency_files_.check();
  }

  Watchers watchers() {
    Watchers own;
    own.on_step_begun = [this](const Step& step) { open(cell_of_params(step.params.values())); };
    own.on_record = [this](const Group& group, const GroupRecord& record) {
      if (!request_.has("Q")) return;
      latency_files_.add_traces(pass_of_test(group.test), cell_of_params(group.params.values()),
                                record);
    };
    own.on_figure = [this](const pb::Result& result, size_t place) {
      take(result.results(static_cast<int>(place)));
    };
    own.on_step_done = [this](const Step& /*step*/) { close(); };
    return own;
  }

  void conclude(const pb::Result& result, ExitStatus status) {
    whole_ = status == ExitStatus::kDone;
    if (whole_) close();
    if (whole_) print_(ending(request_, figures_));
    print_err(closing_remarks(result));
  }

  void write_sheet() const {
    if (!whole_ || request_.sheet.empty()) return;
    replace_file(request_.sheet, plain_sheet(request_, figures_));
  }

 private:
  void open(const Cell& cell) {
    close();
    if (!std::exchange(begun_, true)) print_(preamble(request_, std::time(nullptr)));
    print_(cell_opening(request_, cell));
    open_ = cell;
  }

  void close() {
    if (const auto cell = std::exchange(open_, std::nullopt))
      print_(cell_closing(request_, figures_, *cell));
  }

  void take(const pb::Measurement& measurement) {
    const Pass& pass = pass_of_test(measurement.test());
    const Cell cell = cell_of_params(measurement.params());
    // A pass that was cut short has no figure in IOzone's terms.
    if (!measurement.evidence().contains(kUntilSettled)) return;
    // A service's run tells of its figures, and not of its steps.
    if (open_ != cell) open(cell);
    figures_.add(measurement);
    if (request_.has("+z")) latency_files_.add_histogram(pass, cell, measurement);
    print_(pass_text(request_, figures_, pass, cell));
  }

  const Request& request_;
  Print print_;
  Figures figures_;
  LatencyFiles latency_files_;
  std::optional<Cell> open_;
  bool begun_ = false;
  bool whole_ = false;
};

ExitStatus run_request(const Request& request, const std::vector<std::string>& command) {
  const Options options = run_options();
  Settings flags = output_settings(request, options);
  flags.command_line = command;
  add_service_options(request, flags);
  const bool stdout_is_taken = Outputs(flags).takes_stdout() || request.sheet == "-";
  for (const std::string& warning : request.warnings) print_err(remark("warning: " + warning));
  if (!request.cluster() && !flags.given("server")) require_directories(request);

  Narrator narrator(request, stdout_is_taken ? print_err : print_out);
  Frontend frontend;
  frontend.watchers = narrator.watchers();
  frontend.conclude = [&](pb::Result& result, ExitStatus& status) {
    narrator.conclude(result, status);
    return std::string();
  };
  frontend.has_own_text = true;
  frontend.error_line = remark;
  const ExitStatus status = run_plan(plan_of(request), flags, frontend);
  narrator.write_sheet();
  return status;
}

}  // namespace

ExitStatus run(const std::vector<std::string>& words, const std::vector<std::string>& command) {
  try {
    const Request request = parse_request(words);
    if (!request.has("h") && !request.has("v")) return run_request(request, command);
    print_out(request.has("h") ? flag_help() : banner());
    return ExitStatus::kDone;
  } catch (const std::exception& error) {
    print_err(remark(std::string("lockstep: ") + error.what()));
    return status_of(error);
  }
}

}  // namespace lockstep::iozone
