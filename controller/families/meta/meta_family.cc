#include "controller/families/meta/meta_family.h"

#include <fmt/format.h>

#include "common/meta_operations.h"
#include "controller/families/meta/meta_bench.h"
#include "controller/model/common_options.h"
#include "controller/session/repeated.h"
#include "controller/storage/load.h"
#include "controller/storage/observers.h"
#include "controller/storage/preflight.h"
#include "controller/storage/remount.h"

namespace lockstep {
namespace {

Options meta_options() {
  using Kind = Option::Kind;
  const Options own = {
      tests_option(meta_test_names(), join(meta_test_names(), ",")),
      clients_option(),
      threads_option("1"),
      {.name = "files",
       .kind = Kind::kCount,
       .group = "Work",
       .help = "Files, or directories, for each worker",
       .fallback = "10000",
       .most = kMaxMetaEntries,
       .sweeps = true},
      {.name = "size",
       .kind = Kind::kSize,
       .group = "Work",
       .help = "Bytes in each file",
       .fallback = "0",
       .least = 0,
       .most = kMaxMetaContentBytes,
       .sweeps = true},
      {.name = "directory",
       .kind = Kind::kChoice,
       .group = "Work",
       .help = "A directory for each worker, or one for all",
       .fallback = "private",
       .choices = {"private", "shared"},
       .sweeps = true},
      {.name = "cache",
       .kind = Kind::kChoice,
       .group = "Work",
       .help = "How stat, open and list find the files; server is cold clients, warm server",
       .fallback = "cold",
       .choices = {"cold", "warm", "server"},
       .sweeps = true},
      {"drop-caches", Kind::kFlag, "Work", "Drop the whole system's caches before those (root)"},
      remount_option(),
      {"no-flush", Kind::kFlag, "Timing", "Stop the clock with changes still in memory"},
      duration_option(""),
      warmup_option(),
      repeat_option(),
      {.name = "rate",
       .kind = Kind::kRate,
       .group = "Timing",
       .help = "Offer this much a worker: 500iops",
       .sweeps = true},
      no_stonewall_option(),
      mixed_targets_option(),
      observe_option(),
      observe_dir_option(),
  };
  return own + load_options();
}

MetaSetup read_meta_setup(const Settings& point, const std::string& target,
                          const std::vector<HostSpec>& hosts, bool own_threads) {
  for (const std::string name : {"rate", "total-rate"}) {
    if (point.rate(name).bytes_per_s == 0) continue;
    throw bad_input("metadata tests count operations, not bytes; give --" + name +
                    " as in 500iops");
  }
  check_load(point);
  MetaSetup setup{.settings = point, .clients = disk_clients(point, target, hosts, own_threads)};
  if (point.given("files") || !point.has("duration")) {
    setup.params.set("files", point.number("files"));
  }
  setup.params.set("size", point.number("size")).set("directory", point.text("directory"));
  add_client_params(setup.params, setup.clients);
  if (point.has("duration")) setup.params.set("duration_s", to_seconds(point.duration("duration")));
  if (point.has("rate")) setup.params.set("rate", point.text("rate"));
  add_load_params(setup.params, point);
  if (point.text("cache") != "cold") setup.params.set("cache", point.text("cache"));
  if (point.flag("drop-caches")) setup.params.set_flag("drop_caches", true);
  if (point.flag("no-flush")) setup.params.set_flag("no_flush", true);
  if (point.flag("no-stonewall")) setup.params.set_flag("no_stonewall", true);
  return setup;
}

double content_per_worker(const Settings& point) {
  return static_cast<double>(point.number("files") * point.number("size"));
}

void check_meta_step(Session& session, MetaSetup& setup) {
  setup.targets = survey_targets(session, setup.clients, setup.settings);
  const TargetSurvey& targets = setup.targets;
  const std::string& target = setup.clients[0].target;
  if (targets.foreign_bytes) {
    throw bad_input(fmt::format("{} is not a directory; give one to work in", target));
  }
  // Files and directories may be there at the same time, each kind in a directory of its own.
  const std::vector<std::string> tests = setup.settings.values("tests");
  const auto on_directories = std::ranges::count_if(
      tests, [](const std::string& test) { return test == "mkdir" || test == "rmdir"; });
  const int kinds = on_directories > 0 && std::cmp_less(on_directories, tests.size()) ? 2 : 1;
  const auto inodes = static_cast<double>(kinds * (setup.settings.number("files") + 1));
  require_space(session,
                needs_of_workers(targets, setup.clients, setup.settings,
                                 content_per_worker(setup.settings), inodes),
                "--files or --size");
}

void run_meta_step(Session& session, const MetaSetup& setup) {
  if (session.live_hosts(setup.clients.size()).empty()) return;
  publish_repeated(session, setup.settings, [&](const Emit& emit) {
    MetaBench bench(session, setup);
    for (const std::string& test : setup.settings.values("tests")) emit(bench.run(test));
    bench.release();
  });
}

Step meta_step(const MetaSetup& setup) {
  const auto own = std::make_shared<MetaSetup>(setup);
  Step step{.params = setup.params,
            .preflight = [own](Session& session) { check_meta_step(session, *own); },
            .run = [own](Session& session) { run_meta_step(session, *own); }};
  for (const std::string& name : setup.settings.values("tests")) {
    step.tests.push_back({"meta." + name, Unit::kOpsPerSecond});
  }
  for (const DiskClient& client : setup.clients) {
    step.space_bytes += content_per_worker(setup.settings) * static_cast<double>(client.threads);
  }
  return step;
}

Plan make_meta_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  const bool own_threads = !settings.given("threads");
  Plan plan;
  for (const std::string& target : settings.arguments) {
    for (const Settings& point : settings.sweep()) {
      MetaSetup setup = read_meta_setup(point, target, hosts, own_threads);
      if (settings.arguments.size() > 1) setup.params.set("target", target);
      plan.push_back(meta_step(setup));
    }
  }
  return plan;
}

}  // namespace

Family meta_family() {
  return {.name = "meta",
          .summary = "File metadata rates: create, stat, list, rename, unlink and more",
          .examples = {"lockstep meta /mnt/data --local 4",
                       "lockstep meta /mnt/data --threads 1..8 --directory private,shared",
                       "lockstep meta /mnt/data --tests create,open --size 4k --files 1000"},
          .options = meta_options(),
          .least_targets = 1,
          .most_targets = 64,
          .make_plan = make_meta_plan};
}

}  // namespace lockstep
