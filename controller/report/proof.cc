#include "controller/report/proof.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/text.h"
#include "controller/analysis/figure_facts.h"
#include "controller/analysis/sources.h"

namespace lockstep {
namespace {

constexpr size_t kMostTestsNamed = 3;

const char* what_it_proves(Source source) {
  switch (source) {
    case Source::kDevice:
      return "the work reached the disk. A disk can have a cache of its own";
    case Source::kServerDisk:
      return "the work reached the server's disks. A disk can have a cache of its own";
    case Source::kServer:
      return "the work reached the server, which may have used its memory and not its disks";
    case Source::kMemory:
      return "the client's memory did some of the work, so this is not the speed of the storage";
    case Source::kUnproven:
      break;
  }
  return "nothing shows whether the work reached the storage";
}
}  // namespace

std::string describe_proof(const pb::Result& result) {
  std::map<Source, std::vector<std::string>, std::greater<>> tests;
  std::map<std::string, std::set<Source>> sources;
  for (const pb::Measurement& measurement : result.results()) {
    const auto source = source_named(measurement.source());
    if (source && param_text(measurement, "case") != "cache" &&
        sources[measurement.test()].insert(*source).second) {
      tests[*source].push_back(measurement.test());
    }
  }
  std::vector<std::string> sentences;
  for (auto& [source, names] : tests) {
    for (std::string& name : names) name = (sources[name].size() > 1 ? "some of " : "") + name;
    const std::string which =
        names.size() > kMostTestsNamed ? counted(names.size(), "test") : list_in_words(names);
    std::string& sentence = sentences.emplace_back(
        fmt::format("{}{}.", tests.size() > 1 ? "In " + which + ", " : "", what_it_proves(source)));
    sentence[0] = static_cast<char>(std::toupper(sentence[0]));
  }
  return printable(join(sentences, " "));
}

}  // namespace lockstep
