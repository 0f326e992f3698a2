#include "controller/families/disk/disk_step.h"

#include <fmt/format.h>

#include "controller/families/disk/cache_edge.h"
#include "controller/families/disk/disk_bench.h"
#include "controller/families/disk/size_search.h"
#include "controller/model/common_options.h"
#include "controller/session/repeated.h"
#include "controller/storage/load.h"
#include "controller/storage/overwrite.h"

namespace lockstep {
namespace {

bool only_reads(const Settings& settings) {
  return std::ranges::none_of(settings.values("tests"),
                              [](const std::string& name) { return disk_test(name).writes(); });
}

void refuse_misuse_of_foreign_file(const DiskSetup& setup) {
  const Settings& settings = setup.settings;
  const std::string& first = setup.clients[0].target;
  if (settings.has("keep") || setup.has_test("copy") || setup.has_test("cachesize")) {
    throw bad_input(
        fmt::format("{} is not a directory, and --keep, copy and cachesize make files "
                    "of their own; give a directory",
                    first));
  }
  for (const DiskClient& client : setup.clients) {
    if (only_reads(settings) || may_overwrite(settings, client.target)) continue;
    throw bad_input(fmt::format(
        "{} is not a directory, and Lockstep never writes to a user's file or device unasked; give "
        "a directory or --tests read, or let its data be destroyed with --overwrite {}",
        client.target, shell_quote(client.target)));
  }
  if (setup.job.data().verify() && !disk_test(settings.text("tests")).creates) {
    throw bad_input(
        fmt::format("{} is not a directory, and --verify knows only what this run has "
                    "written there; drop it, or begin with the write test",
                    first));
  }
}

// Workers take equal parts of a user's file, all of it unless a size was given.
void fit_to_foreign_file(DiskSetup& setup, uint64_t file_bytes) {
  refuse_misuse_of_foreign_file(setup);
  const std::string& target = setup.clients[0].target;
  if (files_per_worker(setup.job) > 1) {
    throw bad_input(target + " is one file; give a directory, or drop --files-per-worker");
  }
  if (!setup.has_size()) {
    const uint64_t part = file_bytes / setup.workers();
    const bool aligns = setup.workers() > 1 && part >= setup.block();
    setup.resize(aligns ? part - (part % setup.block()) : part);
  }
  if (setup.size() > file_bytes / setup.workers() || setup.size() < setup.block()) {
    throw bad_input(fmt::format(
        "{} holds {}, too little for {} at this size and block; lower them "
        "or give a larger file",
        target, format_bytes(static_cast<double>(file_bytes)), counted(setup.workers(), "worker")));
  }
}

void check_overwritten(Session& session, const DiskSetup& setup) {
  if (only_reads(setup.settings) || !setup.uses_files()) return;
  HostTargets overwritten;
  for (const size_t host : session.live_hosts(setup.clients.size())) {
    const std::string& target = setup.clients[host].target;
    if (may_overwrite(setup.settings, target)) overwritten[host] = target;
  }
  if (!overwritten.empty()) check_overwrite(session, overwritten);
}

// With no size given, kept files are used at the size that they have. Returns that size.
uint64_t adopt_kept_size(Session& session, DiskSetup& setup) {
  const uint64_t kept = kept_size(session, setup);
  if (!setup.has_size() && kept >= (setup.settings.given("block") ? setup.block() : 1)) {
    setup.resize(kept);
  }
  return kept;
}

// Returns whether --fit made it smaller.
bool shrink_to_fit(DiskSetup& setup, const TargetSurvey& targets) {
  if (!setup.settings.has("fit") || targets.foreign_bytes) return false;
  const double room = room_per_worker(targets, setup.clients) * setup.settings.percent("fit") / 100;
  if (setup.space_per_worker() <= room) return false;
  const uint64_t grain = setup.block() * files_per_worker(setup.job);
  const auto fitting =
      static_cast<uint64_t>(static_cast<double>(setup.size()) * room / setup.space_per_worker());
  setup.resize(std::max(fitting - (fitting % grain), grain));
  return true;
}

void check_disk_step(Session& session, DiskSetup setup, SharedSurvey& shared) {
  if (!shared.survey) shared.survey = survey_targets(session, shared.clients, setup.settings);
  const TargetSurvey& targets = *shared.survey;
  if (targets.foreign_bytes) fit_to_foreign_file(setup, *targets.foreign_bytes);
  check_overwritten(session, setup);
  shrink_to_fit(setup, targets);
  const bool grows = setup.settings.flag("beyond-cache");
  if (grows && targets.foreign_bytes) {
    throw bad_input("--beyond-cache makes files of its own; give a directory");
  }
  // Searches stay within the free space by themselves, and kept files already have theirs.
  const bool searches = setup.auto_size() || grows ||
                        (setup.settings.values("tests") == std::vector<std::string>{"cachesize"} &&
                         !setup.has_size());
  if (searches) setup.resize(setup.block() * files_per_worker(setup.job));
  if (setup.settings.has("keep")) {
    const uint64_t kept = adopt_kept_size(session, setup);
    setup.job.mutable_files()->set_size((setup.size() - std::min(setup.size(), kept)) /
                                        files_per_worker(setup.job));
  }
  require_room(session, targets, setup);
}

void run_disk_step(Session& session, DiskSetup setup, const TargetSurvey& targets) {
  if (session.live_hosts(setup.clients.size()).empty()) return;
  if (setup.settings.flag("beyond-cache")) return run_beyond_cache(session, setup, targets);
  const std::vector<std::string> tests = setup.settings.values("tests");
  const auto in_all = [&] {
    return format_bytes(static_cast<double>(setup.size() * setup.workers()));
  };
  if (const std::string asked = in_all();
      shrink_to_fit(setup, targets) && !setup.settings.has("wear-out")) {
    session.note(
        fmt::format("To fit the free space, the files hold {} in place of {}.", in_all(), asked));
  }
  if (targets.foreign_bytes) {
    fit_to_foreign_file(setup, *targets.foreign_bytes);
    // Earlier steps may have taken hours.
    check_overwritten(session, setup);
  } else if (setup.settings.has("keep") && !setup.auto_size()) {
    adopt_kept_size(session, setup);
  } else if (setup.auto_size() && tests != std::vector<std::string>{"cachesize"}) {
    setup.resize(find_auto_size(session, setup, targets));
  }
  DiskBench bench(session, setup, targets);
  const bool repeats = setup.settings.number("repeat") > 1;
  publish_repeated(session, setup.settings, [&](const Emit& emit) {
    for (size_t i = 0; i < tests.size(); ++i) {
      if (tests[i] == "cachesize") {
        emit(measure_cache_size(session, setup, targets));
        continue;
      }
      const bool has_next = i + 1 < tests.size() || repeats;
      const bool needed_later = has_next && !disk_test(tests[(i + 1) % tests.size()]).creates;
      for (pb::Measurement& measurement : bench.run(disk_test(tests[i]), needed_later)) {
        emit(std::move(measurement));
      }
    }
  });
  bench.release();
}

}  // namespace

Step disk_step(const DiskSetup& setup, const std::shared_ptr<SharedSurvey>& shared) {
  if (setup.clients.size() > shared->clients.size()) shared->clients = setup.clients;
  const auto own = std::make_shared<const DiskSetup>(setup);
  Step step{
      .params = setup.params(),
      .space_bytes = setup.space_per_worker() * static_cast<double>(setup.workers()),
      .preflight = [own, shared](Session& session) { check_disk_step(session, *own, *shared); },
      .run = [own,
              shared](Session& session) { run_disk_step(session, *own, shared->survey.value()); }};
  for (const std::string& name : setup.settings.values("tests")) {
    const bool is_rate = name != "cachesize";
    step.tests.push_back({"disk." + name, is_rate ? Unit::kBytesPerSecond : Unit::kBytes, is_rate});
  }
  if (setup.auto_size() || setup.settings.flag("beyond-cache")) {
    step.params.set("size", std::string("auto"));
  }
  if (setup.auto_size() || setup.settings.flag("beyond-cache") ||
      (setup.has_test("cachesize") && !setup.has_size())) {
    step.space_bytes = 0;
    step.searches_for_space = true;
  }
  if (setup.settings.has("keep"))
    step.lasting_files = "disk " + setup.clients[0].target + "/" + setup.settings.text("keep");
  return step;
}

}  // namespace lockstep
