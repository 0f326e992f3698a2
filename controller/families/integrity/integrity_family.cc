#include "controller/families/integrity/integrity_family.h"

#include "common/limits.h"
#include "controller/families/integrity/integrity_step.h"
#include "controller/model/common_options.h"
#include "controller/storage/scratch.h"

namespace lockstep {
namespace {

Options integrity_options() {
  const std::vector<std::string> tests = {"durability", "visibility", "locks", "exclusive",
                                          "rename"};
  Option duration = duration_option("");
  duration.help = "Run each test for this long (default: 30s for durability, else 2s)";
  constexpr const char* kDurability = "tests=durability";
  return {tests_option(tests, join(tests, ",")),
          duration,
          Option::count("threads", "Writers on each host", kMaxThreads)
              .by_default("4")
              .only_for(kDurability),
          Option::size("size", "Bytes that each writer overwrites again and again", kMaxFileBytes)
              .by_default("16m")
              .only_for(kDurability),
          Option::size("block", "Bytes in each stable write", 16 * kMiB, 512)
              .by_default("64k")
              .only_for(kDurability),
          Option::text("keep", "NAME",
                       "Keep the files and the record; a later run with this name checks them",
                       Option::Reach::kHosts)
              .only_for(kDurability)};
}

Plan make_integrity_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  if (settings.number("block") % 512 != 0 || settings.number("block") > settings.number("size"))
    throw bad_input("--block must be a multiple of 512 bytes, and no larger than --size");
  if (settings.given("keep")) kept_directory(settings.text("keep"));
  Setup setup{settings};
  for (const HostSpec& host : hosts)
    setup.clients.push_back(
        {setup.clients.size(), host.directory.empty() ? settings.arguments[0] : host.directory});
  Plan plan;
  for (const std::string& test : settings.values("tests")) {
    Step step{.tests = {{"integrity." + test, Unit::kViolations, false}},
              .space_bytes = test == "durability"
                                 ? integrity_bytes(settings) * static_cast<double>(hosts.size())
                                 : 0,
              .run = [setup, test](Session& session) { run_integrity_test(session, setup, test); }};
    step.params.set("clients", uint64_t{hosts.size()});
    if (plan.empty() || test == "durability")
      step.preflight = [setup, test](Session& session) {
        check_integrity_test(session, setup, test);
      };
    plan.push_back(std::move(step));
  }
  return plan;
}

}  // namespace

Family integrity_family() {
  return {.name = "integrity",
          .summary = "Whether storage keeps what it acknowledged, and its clients agree",
          .examples = {"lockstep integrity /mnt/nfs --hostfile clients --key keys/controller.pem",
                       "lockstep integrity nfs://filer/export --tests durability --duration 10m",
                       "lockstep integrity /mnt/data --tests durability --keep power-cut"},
          .options = integrity_options(),
          .least_targets = 1,
          .most_targets = 1,
          .default_local_agents = 2,
          .make_plan = make_integrity_plan,
          .expects_faults = true};
}

}  // namespace lockstep
