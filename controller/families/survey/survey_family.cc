#include "controller/families/survey/survey_family.h"

#include <fmt/format.h>

#include <algorithm>

#include "controller/families/disk/disk_family.h"
#include "controller/families/gpu/gpu_family.h"
#include "controller/families/kernels/kernel_families.h"
#include "controller/families/meta/meta_family.h"
#include "controller/families/net/net_family.h"
#include "controller/families/survey/retest.h"
#include "controller/model/common_options.h"
#include "controller/report/host_tables.h"
#include "controller/session/session.h"

namespace lockstep {
namespace {

// A command of another family, as a user would give it.
struct SurveyPart {
  std::string family;
  std::map<std::string, std::string> options;
  // Its share of --duration.
  double length = 1;
  // Only this test of the command's.
  std::string only;
};

const std::vector<SurveyPart>& survey_parts() {
  static const std::vector<SurveyPart> kParts = {
      {"cpu", {{"tests", "flops"}, {"case", "f64"}}},
      // Not by name, so that a host without LAPACK is left out and the survey goes on.
      {"cpu", {}, 1, "cpu.linpack"},
      {"mem", {{"tests", "triad"}}},
      {"mem", {{"tests", "latency"}, {"size", "auto"}}, 0.5},
      {"os", {{"tests", "syscall,switch"}, {"case", "getuid,process"}}, 0.25},
      {"net", {{"tests", "rtt"}, {"sample", "3"}}, 0.25},
      {"net", {{"tests", "bandwidth"}, {"sample", "3"}}},
      {"net", {{"tests", "mtu"}, {"sample", "3"}}, 0},
      {"disk", {{"tests", "write,read"}}, 2},
      {"meta", {{"tests", "create,stat,unlink"}, {"files", "2000"}}, 0},
  };
  return kParts;
}

Options survey_options() {
  using enum Option::Kind;
  Option duration = duration_option("3s");
  duration.help = "The length of a typical test; the others are in proportion";
  return {
      duration,
      Option::percent("margin", "A host is slow this far below the best quarter of its peers", 1,
                      99)
          .by_default("25"),
      {.name = "skip",
       .kind = kChoices,
       .group = "Work",
       .help = "Leave out these families",
       .choices = {"cpu", "mem", "os", "net", "disk", "meta", "gpu"}},
      device_type_option(),
      Option::size("size", "Each host's file in TARGET", INT64_MAX, kMiB).by_default("512m"),
      Option::text("network", "NETWORK", "Test this interface or subnet", Option::Reach::kHosts),
      Option::text("data-ports", "FIRST-LAST",
                   "The ports for the network tests, as in lockstep net", Option::Reach::kHosts)};
}

Plan plan_of_part(const SurveyPart& part, const Settings& survey,
                  const std::vector<HostSpec>& hosts) {
  static const std::vector<Family> kFamilies = {cpu_family(), mem_family(),  os_family(),
                                                net_family(), disk_family(), meta_family()};
  const auto family = std::ranges::find(kFamilies, part.family, &Family::name);
  if (family->default_local_agents > hosts.size() ||
      std::ranges::count(survey.values("skip"), part.family) > 0) {
    return {};
  }
  Settings settings(family->options);
  if (family->most_targets > 0) {
    if (survey.arguments.empty()) return {};
    settings.arguments = survey.arguments;
  }
  for (const auto& [name, value] : part.options) settings.set(name, value);
  if (part.length > 0) {
    const double seconds = std::max(part.length * to_seconds(survey.duration("duration")), 0.001);
    settings.set("duration", fmt::format("{:.6f}", seconds));
  }
  if (part.family == "disk") settings.set("size", survey.text("size"));
  for (const char* name : {"network", "data-ports", "margin"}) {
    if (part.family == "net" && survey.given(name)) settings.set(name, survey.text(name));
  }
  Plan plan = (part.family == "net" ? make_net_survey_plan : family->make_plan)(settings, hosts);
  std::erase_if(plan, [&](const Step& step) {
    return !part.only.empty() && step.tests[0].name != part.only;
  });
  return plan;
}

// These name their own slow devices, and hosts with unequal numbers of them don't compare.
Plan plan_of_gpus(const Settings& survey, const std::vector<HostSpec>& hosts) {
  if (std::ranges::count(survey.values("skip"), "gpu") > 0) return {};
  static const Family kFamily = gpu_family();
  Settings settings(kFamily.options);
  settings.set("tests", "flops,triad,upload,download");
  settings.set("case", "f32");
  settings.set("duration",
               fmt::format("{:.6f}", std::max(to_seconds(survey.duration("duration")) / 2, 0.001)));
  for (const char* name : {"device-type", "margin"}) {
    if (survey.given(name)) settings.set(name, survey.text(name));
  }
  return make_gpu_survey_plan(settings, hosts);
}

Plan make_survey_plan(const Settings& settings, const std::vector<HostSpec>& hosts) {
  const double margin = settings.percent("margin") / 100;
  Plan plan;
  for (const SurveyPart& part : survey_parts()) {
    for (const Step& step : plan_of_part(part, settings, hosts)) {
      plan.emplace_back(step).run = [step, margin](Session& session) {
        const size_t first = session.result().results_size();
        step.run(session);
        retest_slow_hosts(session, step, first, margin);
      };
    }
  }
  Plan gpus = plan_of_gpus(settings, hosts);
  if (plan.empty()) {
    const char* nothing = "--skip leaves nothing to survey; skip fewer families";
    if (gpus.empty()) throw bad_input(nothing);
    gpus[0].preflight = [=, check = gpus[0].preflight](Session& session) {
      if (!settings.given("device-type") && !any_host_lists_gpus(session)) throw bad_input(nothing);
      check(session);
    };
  }
  plan.insert(plan.end(), gpus.begin(), gpus.end());
  return plan;
}

}  // namespace

Family survey_family() {
  return {
      .name = "survey",
      .summary = "A little of everything on every host, with any slow host named",
      .examples = {"lockstep survey", "lockstep survey /mnt/shared --hostfile nodes --launch ssh"},
      .options = survey_options(),
      .most_targets = 1,
      .make_plan = make_survey_plan,
      .summarise = render_survey};
}

}  // namespace lockstep
