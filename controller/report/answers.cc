#include "controller/report/answers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "common/text.h"
#include "common/units.h"
#include "controller/analysis/cached_share.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/sources.h"
#include "controller/model/run_status.h"
#include "controller/report/filer_answer.h"
#include "controller/report/params.h"
#include "controller/report/summary.h"

namespace lockstep {
namespace {

// etcd's own guidance, for the 99th percentile.
constexpr double kEtcdFlushLimitNs = 10e6;

// The figures of a result, remembering which of them an answer has used.
class Figures {
 public:
  explicit Figures(const pb::Result& result) : result_(result) {}

  // Those of a test with this `case`, if one is given.
  Measurements all(const std::string& test, const std::string& only_case = "") {
    Measurements found;
    for (const pb::Measurement& m : result_.results()) {
      if (m.test() != test || !m.has_value()) continue;
      if (!only_case.empty() && format_param(m, "case") != only_case) continue;
      found.push_back(&m);
      used_.push_back(&m);
    }
    return found;
  }

  // Null if there is none.
  const pb::Measurement* named(const std::string& test, const std::string& name) {
    for (const pb::Measurement& m : result_.results()) {
      if (m.test() == test && m.has_value() && format_param(m, "name") == name) {
        return used_.emplace_back(&m);
      }
    }
    return nullptr;
  }

  std::string caveat() const {
    std::set<std::string> tests;
    std::set<std::string> open;
    for (const pb::Measurement* m : used_) {
      if (!is_proven(*m)) open.insert(m->test());
      for (const pb::Finding& finding : m->findings()) {
        if (blames_a_cache(finding.code())) tests.insert(m->test());
      }
    }
    if (!tests.empty())
      return "; but a cache had a part in " + name_some({tests.begin(), tests.end()});
    if (open.empty()) return "";
    return "; but that is unproven, since a cache may have had a part in " +
           name_some({open.begin(), open.end()});
  }

 private:
  const pb::Result& result_;
  Measurements used_;
};

double evidence_or_zero(const pb::Measurement& m, const std::string& name) {
  return counter_of(m, name).value_or(0);
}

std::string training_answer(Figures& figures) {
  std::vector<std::string> parts;
  double wanted = 0;
  for (const pb::Measurement* m : figures.all("files.train")) {
    wanted = evidence_or_zero(*m, "wanted_utilisation_share");
    const double fed = evidence_or_zero(*m, "accelerators_fed");
    const std::string name = format_param(*m, "name");
    const std::string model = name.empty() ? "" : " for " + name;
    if (fed > 0) {
      const bool found_limit = m->evidence().contains("accelerators_by_rate");
      parts.push_back(fmt::format("{}{}{}", found_limit ? "" : "at least ",
                                  counted(static_cast<size_t>(fed), "accelerator"), model));
    } else {
      const double tried = evidence_or_zero(*m, "accelerators");
      parts.push_back(
          fmt::format("{}{} ({:.0f} would be {} busy)",
                      tried > 1 ? fmt::format("fewer than {:.0f}", tried) : "no accelerator", model,
                      tried, format_share(evidence_or_zero(*m, "utilisation_share"))));
    }
  }
  if (parts.empty()) return "";
  return fmt::format("At {} utilisation, this storage feeds {}", format_share(wanted),
                     list_in_words(parts));
}

std::string checkpoint_answer(Figures& figures) {
  const Measurements saves = figures.all("disk.write");
  const Measurements restores = figures.all("disk.read");
  if (saves.empty() || saves.size() != restores.size()) return "";
  const auto time = [](const pb::Measurement* m) { return format_ns(seconds_in_all(*m) * 1e9); };
  std::string text;
  for (size_t i = 0; i < saves.size(); ++i) {
    const char* beside =
        format_param(*saves[i], "company") == "together" ? " while training reads" : "";
    text += i == 0 ? fmt::format("A checkpoint of {} takes {} to save and {} to restore{}",
                                 format_bytes(saves[i]->bytes()), time(saves[i]), time(restores[i]),
                                 beside)
                   : fmt::format(", or {} and {}{}", time(saves[i]), time(restores[i]), beside);
  }
  return text;
}

double geometric_mean(const std::vector<double>& values) {
  double logarithms = 0;
  for (const double value : values) logarithms += std::log(value);
  return std::exp(logarithms / static_cast<double>(values.size()));
}

std::string io500_answer(Figures& figures) {
  std::vector<double> gib_per_s;
  std::vector<double> kiops;
  double found = 0;
  double finding_s = 0;
  for (const std::string level : {"easy", "hard"}) {
    for (const char* test : {"disk.write", "disk.read"}) {
      const pb::Measurement* m = figures.named(test, "ior-" + level);
      if (m == nullptr) return "";
      gib_per_s.push_back(m->rates().overall() / kGiB);
    }
    for (const std::string test : {"write", "stat", "read", "delete", "find"}) {
      if (test == "read" && level == "easy") continue;
      const pb::Measurement* m = figures.named("files." + test, "mdtest-" + level);
      if (m == nullptr) return "";
      if (test != "find") kiops.push_back(m->ops() / seconds_in_all(*m) / 1000);
      if (test == "find") found += m->ops();
      if (test == "find") finding_s += seconds_in_all(*m);
    }
  }
  kiops.push_back(found / finding_s / 1000);
  const double bandwidth = geometric_mean(gib_per_s);
  const double metadata = geometric_mean(kiops);
  return fmt::format(
      "The IO500-shaped score, which is no official result, is {:.4g}, from {:.4g} "
      "GiB/s and {:.4g} kIOPS",
      std::sqrt(bandwidth * metadata), bandwidth, metadata);
}

std::string wal_answer(Figures& figures) {
  double p99 = 0;
  for (const pb::Measurement* m : figures.all("disk.write", "flush")) {
    p99 = std::max(p99, m->latency_ns().p99());
    // Each host stands for a member, and each must keep up.
    for (const pb::HostFigure& host : m->hosts()) p99 = std::max(p99, host.latency_ns().p99());
  }
  if (p99 == 0) return "";
  const bool suits = p99 <= kEtcdFlushLimitNs;
  const char* verdict = !suits                     ? "does not suit"
                        : figures.caveat().empty() ? "suits"
                                                   : "only seems to suit";
  return fmt::format("This storage {} etcd: the p99 of fdatasync is {}, {} the limit of {}",
                     verdict, format_ns(p99), suits ? "within" : "over",
                     format_ns(kEtcdFlushLimitNs));
}

std::string oltp_answer(Figures& figures) {
  const Measurements totals = figures.all("disk.mixed", "total");
  if (totals.empty() || !totals[0]->params().contains("latency_limit")) return "";
  const std::vector<std::string> limit = split(format_param(*totals[0], "latency_limit"), ':');
  const pb::Measurement* log = figures.named("disk.rewrite", "log");
  return fmt::format("This storage carries {} IOPS of database pages with a {} within {}{}",
                     format_count(totals[0]->ops_per_s()), limit.front(),
                     format_ns(evidence_or_zero(*totals[0], "latency_limit_ns")),
                     log == nullptr ? ""
                                    : ", beside a log whose writes have a p99 of " +
                                          format_ns(log->latency_ns().p99()));
}

std::string build_answer(Figures& figures) {
  std::vector<std::string> parts;
  for (const pb::Measurement* m : figures.all("files.mix", "total")) {
    const std::string name = format_param(*m, "name");
    parts.push_back(fmt::format("{} of the {}mix (p99 {})", format_headline(*m),
                                name.empty() ? "" : name + " ", format_ns(m->latency_ns().p99())));
  }
  return parts.empty() ? "" : "This storage carries " + list_in_words(parts);
}

// Each gives a sentence without its full stop, or nothing if its figures are missing.
const std::map<std::string, std::string (*)(Figures&)>& answer_table() {
  static const std::map<std::string, std::string (*)(Figures&)> kAnswers = {
      {"build", build_answer}, {"checkpoint", checkpoint_answer}, {"io500", io500_answer},
      {"oltp", oltp_answer},   {"training", training_answer},     {"wal", wal_answer},
  };
  return kAnswers;
}

}  // namespace

std::vector<std::string> answer_names() {
  std::vector<std::string> names;
  for (const auto& [name, answer] : answer_table()) names.push_back(name);
  names.emplace_back("filer");
  return names;
}

std::string answer_of(const std::string& question, const pb::Result& result) {
  if (!has_status(result, RunStatus::kOk))
    return "There is no answer, since the run is incomplete.";
  if (question == "filer") return filer_answer(result);
  Figures figures(result);
  const std::string sentence = answer_table().at(question)(figures);
  if (sentence.empty()) return "There is no answer, since the plan lacks a test that it needs.";
  return sentence + figures.caveat() + ".";
}

double seconds_in_all(const pb::Measurement& measurement) {
  return (measurement.unit() == "B/s" ? measurement.bytes() : measurement.ops()) /
         measurement.rates().overall();
}

}  // namespace lockstep
