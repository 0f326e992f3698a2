#include "controller/families/files/files_family.h"

#include <fmt/format.h>

#include "common/limits.h"
#include "controller/families/files/files_bench.h"
#include "controller/families/files/files_preflight.h"
#include "controller/session/repeated.h"

namespace lockstep {
namespace {

void run_files_step(Session& session, const FilesSetup& setup) {
  if (session.live_hosts(setup.clients.size()).empty()) return;
  publish_repeated(session, setup.settings, [&](const Emit& emit) {
    FilesBench bench(session, setup);
    for (size_t i = 0; i < setup.tests.size(); ++i) {
      const bool read_next = i + 1 < setup.tests.size() && setup.tests[i + 1] == pb::TreeJob::READ;
      for (pb::Measurement& figure : bench.run(setup.tests[i], read_next)) emit(std::move(figure));
    }
    bench.release();
  });
}

void require_threads_for_readers(const FilesSetup& setup) {
  const uint64_t hosts = setup.clients.size();
  const uint64_t each = (setup.accelerators() + hosts - 1) / hosts;
  const uint64_t readers = each * std::ranges::max(setup.clients, {}, &DiskClient::threads).threads;
  if (readers <= kMaxThreads) return;
  throw bad_input(fmt::format(
      "a host would have {} readers, over the limit of {}; lower --accelerators or add hosts",
      readers, kMaxThreads));
}

Step files_step(const FilesSetup& setup) {
  const auto own = std::make_shared<FilesSetup>(setup);
  const auto surveyed = std::make_shared<FilesSetup>(setup);
  Step step{.params = setup.params,
            .preflight = [=](Session& session) { check_files_step(session, *surveyed = *own); },
            .run = [surveyed](Session& session) { run_files_step(session, *surveyed); }};
  for (const pb::TreeJob::Operation test : setup.tests) {
    step.tests.push_back({"files." + files_test_names()[test], setup.unit_of(test)});
  }
  for (const DiskClient& client : setup.clients) {
    step.space_bytes += space_per_worker(setup) * static_cast<double>(client.threads);
  }
  if (setup.settings.has("keep"))
    step.lasting_files = "files " + setup.clients[0].target + "/" + setup.settings.text("keep");
  return step;
}

Plan make_files_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  const bool own_threads = !settings.given("threads");
  Plan plan;
  for (const std::string& target : settings.arguments) {
    for (const Settings& point : settings.sweep()) {
      FilesSetup setup = read_files_setup(point, target, hosts, own_threads);
      require_threads_for_readers(setup);
      if (settings.arguments.size() > 1) setup.params.set("target", target);
      plan.push_back(files_step(setup));
    }
  }
  return plan;
}

}  // namespace

Family files_family() {
  return {.name = "files",
          .summary = "Many whole files, written, read and deleted; or read your own",
          .examples =
              {"lockstep files /mnt/data --local 4 --size 4k:70+1m:30",
               "lockstep files /mnt/data/images --existing --threads 16",
               "lockstep files /mnt/data --mix stat:70+read:20+write:10 --latency-limit p99:5ms"},
          .options = files_options(),
          .least_targets = 1,
          .most_targets = 64,
          .make_plan = make_files_plan};
}

}  // namespace lockstep
