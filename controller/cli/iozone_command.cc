#include "controller/cli/iozone_command.h"

#include <filesystem>
#include <fstream>

#include "common/console.h"
#include "common/files.h"
#include "common/text.h"
#include "controller/frontends/iozone/asides.h"
#include "controller/frontends/iozone/flags.h"
#include "controller/frontends/iozone/places.h"
#include "controller/frontends/iozone/plan.h"
#include "controller/frontends/iozone/sheet.h"
#include "controller/frontends/iozone/text.h"
#include "controller/run/fleet_options.h"
#include "controller/run/outputs.h"
#include "controller/run/run_plan.h"
#include "controller/session/execute.h"
#include "controller/session/interrupt.h"

namespace lockstep {
namespace iozone {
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
  if (!request.sheet.empty()) {
    check_sheet_path(request.sheet);
    paths.push_back(request.sheet);
  }
  std::set<std::filesystem::path> taken;
  const auto resolved = [](const std::string& path) {
    std::error_code unreadable;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path), unreadable);
  };
  for (const Place& place : places_of(request)) taken.insert(resolved(place.path()));
  if (request.has("+m")) taken.insert(resolved(request.client_file));
  for (const std::string& path : paths) {
    if (resolved(path).empty() || taken.insert(resolved(path)).second) continue;
    throw bad_input(path + " is named for two purposes; give each report a file of its own");
  }
  return settings;
}

Milestones printing_milestones(const Request& request, Figures& figures,
                               void (*print)(const std::string&)) {
  return {
      .cell_begun =
          [&, print, first = grid(request).front()](const Cell& cell) {
            if (cell == first) print(preamble(request, std::time(nullptr)));
            print(cell_opening(request, cell));
          },
      .pass_done =
          [&, print](const Pass& pass, const Cell& cell, const pb::Measurement& measurement) {
            figures.add(measurement);
            print(pass_text(request, figures, pass, cell));
          },
      .cell_done = [&, print](const Cell& cell) { print(cell_closing(request, figures, cell)); }};
}

ExitStatus run_request(const Request& request, const std::vector<std::string>& command) {
  const Options options = run_options();
  const Settings settings = output_settings(request, options);
  Outputs outputs(settings);
  const auto print = outputs.takes_stdout() || request.sheet == "-" ? print_err : print_out;
  for (const std::string& warning : request.warnings) print_err(aside("warning: " + warning));

  Figures figures(request);
  pb::Result result;
  for (const std::string& word : command) result.add_command(printable(word));
  const FleetSpec fleet = fleet_of(request);
  catch_interrupts();
  const ExitStatus status = execute(
      agenda_of(plan_of(request, printing_milestones(request, figures, print)), fleet.hosts.size()),
      fleet, {read_patience(settings)},
      {.on_result = [&](const pb::Result& so_far) { outputs.save_progress(so_far); }}, interrupted,
      result);

  if (status == ExitStatus::kDone) print(ending(request, figures));
  print_err(closing_asides(result));
  const std::vector<std::string> errors = outputs.finish(result, status);
  for (const std::string& error : errors) print_err(aside("lockstep: " + error));
  if (status != ExitStatus::kDone) return status;
  if (!request.sheet.empty()) replace_file(request.sheet, plain_sheet(request, figures));
  return errors.empty() ? ExitStatus::kDone : ExitStatus::kFailed;
}

ExitStatus run_words(const Settings& given) {
  try {
    const Request request = parse_request(given.arguments);
    if (!request.has("h") && !request.has("v")) return run_request(request, given.command_line);
    print_out(request.has("h") ? flag_help() : banner());
    return ExitStatus::kDone;
  } catch (const std::exception& error) {
    print_err(aside(std::string("lockstep: ") + error.what()));
    return status_of(error);
  }
}

}  // namespace
}  // namespace iozone

Command iozone_command() {
  return {
      .name = "iozone",
      .summary = "IOzone's command line and output; 'lockstep iozone -h' lists the flags",
      .arguments = "FLAGS...",
      .examples = {"lockstep iozone -a -g 1g", "lockstep iozone -t 2 -r 64 -s 1024 -+m clients"},
      .run = [](const Settings& settings) { return iozone::run_words(settings); },
      .takes_raw_words = true};
}

}  // namespace lockstep
