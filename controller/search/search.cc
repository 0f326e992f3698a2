#include "controller/search/search.h"
#include "common/error.h"
#include "controller/analysis/figure_facts.h"

namespace lockstep {

const std::vector<Search>& searches() {
#define LOCKSTEP_SEARCH_ROW(name) name##_search(),
  static const std::vector<Search> kSearches = {LOCKSTEP_SEARCHES(LOCKSTEP_SEARCH_ROW)};
#undef LOCKSTEP_SEARCH_ROW
  return kSearches;
}

uint64_t depth_of(const Settings& settings) {
  return settings.defines("depth") ? settings.number("depth") : 1;
}

pb::Measurement& headline_of(Figures& figures) {
  if (figures.empty()) throw bad_input("this test measures nothing, so it cannot be searched");
  const auto total = std::ranges::find_if(
      figures, [](const pb::Measurement& figure) { return param_text(figure, "case") == "total"; });
  return total == figures.end() ? figures[0] : *total;
}

pb::Measurement run_for_headline(const Trials& trials, const Trial& trial) {
  Figures figures = trials.run(trial);
  return std::move(headline_of(figures));
}

pb::Curve make_curve(const std::array<std::string, 4>& names,
                     const std::map<double, double>& points) {
  pb::Curve curve;
  curve.set_x_name(names[0]);
  curve.set_x_unit(names[1]);
  curve.set_y_name(names[2]);
  curve.set_y_unit(names[3]);
  for (const auto& [x, y] : points) {
    curve.add_x(x);
    curve.add_y(y);
  }
  return curve;
}

void foresee_any_size(Trial& checked, const Trials& /*trials*/, Step& step) {
  // The search stays within the free space by itself, so only the least must fit.
  checked.working_set = 1;
  step.params.set("size", std::string("auto"));
  step.space_bytes = 0;
  step.searches_for_space = true;
}

}  // namespace lockstep
