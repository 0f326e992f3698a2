#include "controller/run/dry_run.h"

#include <fmt/format.h>
#include <algorithm>
#include "controller/analysis/measure.h"
#include "controller/report/params.h"
#include "controller/report/table.h"
#include "controller/storage/object_rules.h"

namespace lockstep {
namespace {

// The most space that a plan's files take at one time.
class PeakSpace {
 public:
  void add(const Batch& batch) {
    double passing = 0;
    for (const Part& part : batch.parts) {
      double most = 0;
      for (const Step& step : part.steps) {
        has_search_ |= step.searches_for_space;
        has_bound_ &= !step.searches_for_space || step.space_bytes > 0;
        if (step.lasting_files.empty()) {
          most = std::max(most, step.space_bytes);
          continue;
        }
        double& held = lasting_files_[step.lasting_files];
        lasting_ += std::max(step.space_bytes - held, 0.0);
        held = std::max(held, step.space_bytes);
      }
      passing += most;
    }
    peak_ = std::max(peak_, lasting_ + passing);
  }

  // The end of a sentence.
  std::string in_words() const {
    if (!has_bound_) return ", with a search that may take most of the free space";
    if (peak_ == 0) return "";
    return fmt::format(
        ", needing {} of space at most{}", format_bytes(peak_),
        has_search_ ? "; a search may need far less, and stays within what is free" : "");
  }

 private:
  std::map<std::string, double> lasting_files_;
  double lasting_ = 0;
  double peak_ = 0;
  bool has_search_ = false;
  bool has_bound_ = true;
};

void list_steps(Table& table, const Part& part, Concurrency concurrency) {
  for (const Step& step : part.steps) {
    Group group{.params = step.params};
    stamp_params(group.params, part, concurrency);
    const pb::Measurement shown = blank_measurement(group);
    const std::string settings = describe_params(shown, fixed_params({&shown}));
    const std::string space =
        (step.searches_for_space ? "up to " : "") + format_bytes(step.space_bytes);
    for (const PlannedTest& test : step.tests)
      table.add({test.name, settings, step.space_bytes > 0 ? space : ""});
  }
}

std::vector<const Step*> all_steps(const Agenda& agenda) {
  std::vector<const Step*> steps;
  for (const Batch& batch : agenda) {
    for (const Part& part : batch.parts) {
      for (const Step& step : part.steps) steps.push_back(&step);
    }
  }
  return steps;
}

std::string describe_bill(const Agenda& agenda) {
  ObjectBill all;
  bool may_outgrow = false;
  for (const Step* step : all_steps(agenda)) {
    if (step->bill.requests > 0) all.add(step->bill, static_cast<double>(step->repeats));
    may_outgrow |= step->bill.requests > 0 && step->may_outgrow;
  }
  if (all.requests == 0) return "";
  return fmt::format(
      "On S3, that is about {:.0f} requests, which write {} and read {}.{}{}\n", all.requests,
      format_bytes(all.written_bytes), format_bytes(all.read_bytes),
      all.is_open_ended
          ? " A search, or a test that ends by the clock, makes as many more as it can."
          : "",
      may_outgrow ? fmt::format(" Outgrowing the server's cache writes up to {} more (--max-size), "
                                "and reads that several times, "
                                "1 MiB in a request.",
                                format_bytes(kUsualObjectBytes))
                  : "");
}

}  // namespace

std::string render_dry_run(const ExpandedPlan& plan) {
  Table table({"test", "settings", "space"}, 2);
  PeakSpace space;
  const bool may_outgrow = std::ranges::any_of(all_steps(plan.agenda), [](const Step* step) {
    return step->may_outgrow && step->bill.requests == 0;
  });
  for (const Batch& batch : plan.agenda) {
    for (const Part& part : batch.parts) list_steps(table, part, batch.concurrency);
    space.add(batch);
  }
  const size_t observers = std::ranges::count(plan.fleet.hosts, true, &HostSpec::observes);
  return fmt::format(
      "{}\n{}{}{} on {}{}. Nothing was run.\n", table.render(), describe_bill(plan.agenda),
      may_outgrow ? "If the target is on a server, outgrowing its cache takes up to a "
                    "quarter of the free space (--max-size), in place of the sizes above.\n"
                  : "",
      counted(count_phases(outline_of(plan.agenda)), "phase"),
      counted(plan.fleet.hosts.size() - observers, "host"), space.in_words());
}

}  // namespace lockstep
