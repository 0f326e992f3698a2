#include "controller/store/subjects.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <set>

#include "common/error.h"
#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/figure_facts.h"
#include "controller/store/run_facts.h"

namespace lockstep {
namespace {

using ValueMap = std::map<std::string, google::protobuf::Value>;

template <typename Map>
std::string values_text(const Map& values) {
  std::string text;
  for (const auto& [name, value] : ValueMap(values.begin(), values.end()))
    text += fmt::format("\n{}={} {} {}", name, value.number_value(), value.bool_value(),
                        value.string_value());
  return text;
}

// As a param would have it, so that "2m" is "2MiB/s". A list or a word stays as it is.
ValueMap::value_type option_as_value(const std::string& option, const std::string& text) {
  std::string name = with_underscores(option);
  google::protobuf::Value value;
  value.set_string_value(printable(name == "file" ? text : lower_case(trim(text))));
  try {
    if (text == "true") {
      value.set_bool_value(true);
    } else if (name.ends_with("rate")) {
      const Rate rate = parse_rate(text);
      value.set_string_value(rate.ops_per_s > 0
                                 ? fmt::format("{:g}iops", rate.ops_per_s)
                                 : fmt::format("{:g}MiB/s", rate.bytes_per_s / kMiB));
    } else if (name == "duration" || name == "warmup") {
      value.set_number_value(to_seconds(parse_duration(text)));
      name += "_s";
    } else if (name == "fit") {
      value.set_number_value(parse_percent(text));
    } else {
      value.set_number_value(static_cast<double>(parse_size(text)));
    }
  } catch (const Error&) {
    return {name, value};
  }
  return {name, value};
}

// Without those that change no figure.
ValueMap asked_values(const pb::TestSpec& test) {
  static const std::set<std::string> kNeutral = {
      "tests",    "repeat", "keep", "observe", "observe-dir", "budget",
      "max-size", "why",    "skip", "seed",    "margin",      "server-cache"};
  ValueMap values;
  for (const auto& [option, text] : test.options()) {
    if (!kNeutral.contains(option) && text != "false") values.insert(option_as_value(option, text));
  }
  return values;
}

bool could_have_given(const pb::TestSpec& test, const pb::Measurement& figure) {
  if (test.family() == "survey" || test.family() == "iozone") return true;
  const std::string target = param_text(figure, "target");
  const std::string name = param_text(figure, "name");
  if (test.family() != family_name(figure.test()) ||
      (!target.empty() && std::ranges::count(test.targets(), target) == 0) ||
      (test.name().empty() ? !name.empty() && !name.starts_with(test.family() + "-")
                           : name != trim(test.name())))
    return false;
  if (!test.options().contains("tests")) return true;
  const std::vector<std::string> tests = split(lower_case(test.options().at("tests")), ',');
  return std::ranges::any_of(tests, [&](const std::string& word) {
    return word == "all" || figure.test() == test.family() + "." + word;
  });
}

// For each figure, the place of the plan's test that gave it, or -1. Results of release 0.2.0 do
// not say, but their figures come in the order of their tests.
std::vector<int> plan_tests_of(const pb::Result& result, const std::vector<ValueMap>& asked) {
  std::vector<int> places;
  std::set<std::pair<int, std::string>> given;
  int latest = 0;
  for (const pb::Measurement& figure : result.results()) {
    if (figure.has_plan_test()) {
      places.push_back(figure.plan_test() < asked.size() ? static_cast<int>(figure.plan_test())
                                                         : -1);
      continue;
    }
    const std::string what = figure.test() + values_text(figure.params());
    const auto contradicts = [&](const auto& option) {
      const auto own = figure.params().find(option.first);
      return own == figure.params().end()
                 ? option.second.has_bool_value()
                 : own->second.has_number_value() && option.second.has_number_value() &&
                       own->second.number_value() != option.second.number_value();
    };
    int best = -1;
    std::tuple<bool, int64_t, bool> best_fit;
    for (int place = 0; std::cmp_less(place, asked.size()); ++place) {
      if (!could_have_given(result.plan().tests(place), figure)) continue;
      const std::tuple fit(!given.contains({place, what}),
                           -std::ranges::count_if(asked[place], contradicts), place >= latest);
      if (best >= 0 && fit <= best_fit) continue;
      best = place;
      best_fit = fit;
    }
    given.emplace(best, what);
    latest = places.emplace_back(best);
  }
  return places;
}

std::vector<std::string> sorted_clients(const pb::Result& result) {
  std::vector<std::string> names = client_names(result);
  std::ranges::sort(names);
  return names;
}

bool is_peak(const pb::Measurement& figure) {
  return std::ranges::count(figure.marks(), "peak") > 0;
}

// The params that Lockstep may have chosen, for a test with those options.
std::set<std::string> chosen_params(const pb::Measurement& figure, const ValueMap& asked) {
  const std::string family = family_name(figure.test());
  const bool counts_files = family == "files" || family == "meta";
  std::set<std::string> chosen;
  for (const char* name : {counts_files ? "files" : "size", "accelerators", "order"}) {
    if (!asked.contains(name) || asked.at(name).string_value() == "auto" || asked.contains("fit"))
      chosen.insert(name);
  }
  if (!asked.contains("threads") && (family == "mem" || family == "cpu" || family == "os"))
    chosen.insert("threads");
  if (asked.contains("beyond_cache")) chosen.insert("size");
  if (is_peak(figure))
    chosen.insert({"clients", "threads", "fewest_threads", "depth", "size", "files"});
  return chosen;
}

// Describes the figures of one result.
class SubjectMaker {
 public:
  explicit SubjectMaker(const pb::Result& result)
      : result_(result), requests_(requests_of(result)), clients_(sorted_clients(result)) {
    for (const pb::TestSpec& test : result.plan().tests()) asked_.push_back(asked_values(test));
    tests_ = plan_tests_of(result, asked_);
    for (int place = 0; place < result.results_size(); ++place) {
      ++alike_[likeness_of(place)];
      for (const pb::HostFigure& host : result.results(place).hosts()) {
        if (std::ranges::binary_search(clients_, host.name()))
          hosts_[tests_[place]].insert(host.name());
      }
    }
  }

  Subject make(int place) {
    const pb::Measurement& figure = result_.results(place);
    const int test = tests_[place];
    // Where only Lockstep's choices tell figures apart, they stay.
    const bool drops_choices = alike_.at(likeness_of(place)) == 1;
    Subject subject{.work = work_of(place, drops_choices)};
    pb::FigureHistory& about = subject.description;
    about.set_test(figure.test());
    about.set_unit(figure.unit());
    about.set_target(param_text(figure, "target"));
    about.mutable_hosts()->Assign(clients_.begin(), clients_.end());
    ValueMap params = params_of(place, drops_choices);
    if (test >= 0) {
      const pb::TestSpec& spec = result_.plan().tests(test);
      if (about.target().empty() && !spec.targets().empty()) about.set_target(spec.targets(0));
      if (!spec.on().empty())
        about.mutable_hosts()->Assign(hosts_[test].begin(), hosts_[test].end());
      for (const auto& [name, value] : asked_[test]) {
        if (!params.contains(name + "_s")) params.emplace(name, value);
      }
      subject.request = requests_[test];
      about.set_is_occasional((params.contains("saturate") && !is_peak(figure)) || !drops_choices ||
                              param_text(figure, "case") == "cache" ||
                              (figure.unit() == "B" && figure.test() != "net.mtu"));
    }
    about.mutable_params()->insert(params.begin(), params.end());
    if (const size_t copy = ++copies_[subject_identity(about)]; copy > 1)
      (*about.mutable_params())["copy"].set_number_value(static_cast<double>(copy));
    subject.identity = subject_identity(about);
    return subject;
  }

 private:
  ValueMap params_of(int place, bool drops_choices) const {
    const pb::Measurement& figure = result_.results(place);
    ValueMap params(figure.params().begin(), figure.params().end());
    params.erase("target");
    params.erase("on");
    for (const char* name : {"rate", "total_rate"}) {
      if (params.contains(name) && params[name].has_string_value())
        params[name] = option_as_value(name, params[name].string_value()).second;
    }
    if (!drops_choices || tests_[place] < 0) return params;
    for (const std::string& name : chosen_params(figure, asked_[tests_[place]])) params.erase(name);
    if (is_peak(figure)) params["peak"].set_bool_value(true);
    return params;
  }

  std::string work_of(int place, bool drops_choices) const {
    const pb::Measurement& figure = result_.results(place);
    return figure.test() + '\n' + figure.unit() + values_text(params_of(place, drops_choices));
  }

  std::pair<int, std::string> likeness_of(int place) const {
    return {tests_[place], work_of(place, true) + param_text(result_.results(place), "target")};
  }

  const pb::Result& result_;
  const std::vector<Request> requests_;
  const std::vector<std::string> clients_;
  std::vector<ValueMap> asked_;
  std::vector<int> tests_;
  // By the plan's test.
  std::map<int, std::set<std::string>> hosts_;
  std::map<std::pair<int, std::string>, size_t> alike_;
  std::map<std::string, size_t> copies_;
};

}  // namespace

std::vector<Subject> subjects_of(const pb::Result& result) {
  SubjectMaker maker(result);
  std::vector<Subject> subjects;
  subjects.reserve(result.results_size());
  for (int place = 0; place < result.results_size(); ++place) subjects.push_back(maker.make(place));
  return subjects;
}

std::vector<Request> requests_of(const pb::Result& result) {
  const std::string clients = join(sorted_clients(result), ",");
  std::vector<Request> requests;
  for (const pb::TestSpec& test : result.plan().tests()) {
    const std::set<std::string> targets(test.targets().begin(), test.targets().end());
    const std::string place =
        fmt::format("{}\n{}\n{}", test.family(), join({targets.begin(), targets.end()}, ","),
                    test.on().empty() ? clients : test.on());
    const auto option = [&](const char* name) {
      return test.options().contains(name) ? test.options().at(name) : "";
    };
    requests.push_back(
        {place,
         fmt::format("{}\n{}\n{}\n{}\n{} {}{}", place, test.name(), option("tests"), option("skip"),
                     test.with(), result.plan().interference(), values_text(asked_values(test)))});
  }
  return requests;
}

std::string subject_identity(const pb::FigureHistory& description) {
  return fmt::format("{}\n{}\n{}\n{}{}", description.test(), description.unit(),
                     description.target(),
                     join({description.hosts().begin(), description.hosts().end()}, ","),
                     values_text(description.params()));
}

}  // namespace lockstep
