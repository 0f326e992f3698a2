#include "controller/compare/subject_labels.h"

#include <map>

#include "common/text.h"
#include "controller/report/params.h"

namespace lockstep {

std::vector<std::string> labels_of(const std::vector<const pb::FigureHistory*>& subjects) {
  std::vector<pb::Measurement> shown(subjects.size());
  std::map<std::string, Measurements> by_test;
  for (size_t place = 0; place < subjects.size(); ++place) {
    const pb::FigureHistory& subject = *subjects[place];
    auto& params = *shown[place].mutable_params() = subject.params();
    if (!subject.target().empty()) params["target"].set_string_value(subject.target());
    if (!subject.hosts().empty())
      params["on"].set_string_value(name_some({subject.hosts().begin(), subject.hosts().end()}));
    by_test[subject.test()].push_back(&shown[place]);
  }
  std::map<std::string, std::vector<std::string>> varying;
  for (const auto& [test, all] : by_test) varying[test] = varying_params(all);
  std::vector<std::string> labels;
  for (size_t place = 0; place < subjects.size(); ++place) {
    const std::string& test = subjects[place]->test();
    const std::string params = describe_params(shown[place], varying.at(test));
    labels.push_back(params.empty() ? test : test + " (" + params + ")");
  }
  return labels;
}

}  // namespace lockstep
