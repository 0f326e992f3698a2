#include "controller/report/proof.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/text.h"
#include "controller/analysis/sources.h"

namespace lockstep {
namespace {

constexpr size_t kMostTestsNamed = 3;

const char* what_it_proves(Source source) {
  switch (source) {
    case Source::kDevice:
      return "reached the device, though a cache inside that is out of sight";
    case Source::kServerDisk:
      return "reached the server's disks, though a cache inside those is out of sight";
    case Source::kServer:
      return "reached the server, but nothing proves that its disks took part";
    case Source::kMemory:
      return "stayed in the client's memory, at least in part";
    case Source::kUnproven:
      break;
  }
  return "may or may not have reached the storage: nothing here can prove it";
}

}  // namespace

std::string describe_proof(const pb::Result& result) {
  std::map<Source, std::vector<std::string>, std::greater<>> tests;
  std::map<std::string, std::set<Source>> sources;
  for (const pb::Measurement& measurement : result.results()) {
    const auto source = source_named(measurement.source());
    if (source && sources[measurement.test()].insert(*source).second) {
      tests[*source].push_back(measurement.test());
    }
  }
  std::vector<std::string> clauses;
  for (auto& [source, names] : tests) {
    for (std::string& name : names) name = (sources[name].size() > 1 ? "some of " : "") + name;
    const std::string which =
        names.size() > kMostTestsNamed ? counted(names.size(), "test") : join(names, " and ");
    clauses.push_back(fmt::format("{}{} {}", clauses.empty() ? "The file work" : "that",
                                  tests.size() > 1 ? " of " + which : "", what_it_proves(source)));
  }
  return clauses.empty() ? "" : printable(join(clauses, "; ")) + ".";
}

}  // namespace lockstep
