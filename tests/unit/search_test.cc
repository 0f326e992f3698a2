// Each search by itself, on a model that answers for the storage.
#include "controller/search/search.h"
#include "controller/analysis/figure_facts.h"
#include "controller/run/expand_plan.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

Trial trial_of(const std::string& family, const std::string& test,
               const std::map<std::string, std::string>& options) {
  Trial trial{.settings = Settings(family_named(family).options), .tests = {test}};
  for (const auto& [name, value] : options) trial.settings.set(name, value);
  return trial;
}

pb::Measurement steered(const Search& search, const Trial& asked, const SetFacts& facts,
                        const std::function<pb::Measurement(const Trial&)>& model) {
  Figures results;
  search.steer(asked,
               {.run = [&](const Trial& trial) { return Figures{model(trial)}; },
                .inspect = [&](const Trial&) { return facts; },
                .note = [](const std::string&) {}},
               results);
  return results.at(0);
}

// The storage can do 1,000 operations a second, and `meets` says whether it does a load in time.
pb::Measurement highest_load(const std::function<bool(const Trial&)>& meets,
                             double lasting = 1000) {
  return steered(latency_limit_search(), trial_of("disk", "read", {{"latency-limit", "p99:5ms"}}),
                 {}, [&](const Trial& trial) {
                   pb::Measurement figure;
                   figure.set_unit("op/s");
                   figure.set_ops_per_s(trial.ops_per_s > 0 ? trial.ops_per_s.value_or(0) : 1000);
                   if (trial.role == Role::kMeasured)
                     figure.set_ops_per_s(std::min(figure.ops_per_s(), lasting));
                   figure.set_value(figure.ops_per_s());
                   figure.set_ops(figure.ops_per_s());
                   figure.mutable_latency_ns()->set_p99(meets(trial) ? 1e6 : 9e6);
                   return figure;
                 });
}

RC_GTEST_PROP(LatencyLimit, EndsJustBeneathTheEdge, ()) {
  const double edge = *rc::gen::inRange(25, 1100);
  const pb::Measurement found =
      highest_load([&](const Trial& trial) { return trial.ops_per_s <= edge; });
  RC_ASSERT(found.evidence().at("search_phases") <= 11);
  RC_ASSERT(found.value() <= edge);
  RC_ASSERT(found.value() >= std::min(edge, 1000.0) * (edge >= 300 ? 0.95 : 0.7));
}

TEST(LatencyLimit, IsNotMisledByOneUnluckyTrialOrByShortOnes) {
  EXPECT_GT(highest_load([](const Trial& trial) { return trial.ops_per_s != 300; }).value(), 950);
  EXPECT_THAT(highest_load([](const Trial& trial) {
                return trial.role != Role::kMeasured || trial.ops_per_s < 800;
              }).value(),
              testing::AllOf(testing::Gt(700), testing::Lt(800)));
  EXPECT_EQ(highest_load([](const Trial&) { return true; }, 400).value(), 340);
  EXPECT_THAT(error_from([] { highest_load([](const Trial&) { return false; }); }),
              HasSubstr("even the lightest load"));
}

RC_GTEST_PROP(Accelerators, AreTheMostThatARateFeeds, ()) {
  const double supply = (*rc::gen::inRange(1, 3000) / 10.0) + 0.013;
  const auto most = *rc::gen::inRange<uint64_t>(1, 400);
  // The first guess comes from a plain read, which may be far off.
  const double read_rate = supply * *rc::gen::inRange(3, 30) / 10;
  const Trial asked =
      trial_of("files", "train", {{"batch", "1"}, {"compute", "1s"}, {"utilisation", "90"}});
  const pb::Measurement last =
      steered(accelerators_search(), asked, {.operation_bytes = 1, .most_accelerators = most},
              [&](const Trial& trial) {
                const auto count = static_cast<double>(trial.accelerators);
                pb::Measurement figure;
                figure.set_value(trial.test() == "read" ? read_rate : count);
                (*figure.mutable_evidence())["utilisation_share"] = std::min(1.0, supply / count);
                return figure;
              });
  const auto fed = static_cast<uint64_t>(last.value());
  const uint64_t right = std::clamp<uint64_t>(static_cast<uint64_t>(supply / 0.9), 1, most);
  RC_ASSERT(fed <= right && fed + (right / 30) >= right);
}

}  // namespace
}  // namespace lockstep
