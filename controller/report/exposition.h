#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep {

// Metrics in Prometheus's text format, which wants each one's samples together under one heading,
// and refuses a series that appears twice.
class Exposition {
 public:
  using Labels = std::vector<std::pair<std::string, std::string>>;

  // The name gets the prefix "lockstep_". One that ends in "_total" is a counter, and any other a
  // gauge. Of two samples with the same labels, the first stands.
  void add(const std::string& name, std::string_view help, const Labels& labels, double value);
  std::string text() const;

 private:
  struct Metric {
    std::string text;
    std::set<std::string> series;
  };
  std::map<std::string, Metric> metrics_;
};

}  // namespace lockstep
