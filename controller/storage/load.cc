#include "controller/storage/load.h"

#include <fmt/format.h>

#include <algorithm>

#include "controller/storage/file_jobs.h"
#include "controller/storage/latency_search.h"

namespace lockstep {

Options load_options() {
  using Kind = Option::Kind;
  return {
      {.name = "total-rate",
       .kind = Kind::kRate,
       .group = "Timing",
       .help = "Offer this much, all workers together",
       .sweeps = true},
      {.name = "arrivals",
       .kind = Kind::kChoice,
       .group = "Timing",
       .help = "The gaps between operations at a rate",
       .fallback = "even",
       .choices = {"even", "poisson"},
       .sweeps = true},
      {.name = "latency-limit",
       .group = "Timing",
       .help = "Find the highest rate that meets this: p99:5ms",
       .placeholder = "LIMIT"},
  };
}

void check_load(const Settings& settings) {
  std::vector<std::string> loads;
  for (const char* name : {"rate", "total-rate", "latency-limit", "saturate"}) {
    if (settings.defines(name) && settings.has(name) && settings.text(name) != "false") {
      loads.emplace_back(name);
    }
  }
  // --saturate can climb at a rate for each worker.
  if (loads.size() > 1 && loads != std::vector<std::string>{"rate", "saturate"}) {
    throw bad_input(fmt::format("--{} and --{} both set the load; give one", loads[0], loads[1]));
  }
  if (settings.text("arrivals") != "even" && (loads.empty() || loads[0] == "saturate")) {
    throw bad_input("--arrivals needs a rate; add --rate, --total-rate or --latency-limit");
  }
  if (settings.has("latency-limit")) parse_latency_limit(settings.text("latency-limit"));
}

void add_load_params(Params& params, const Settings& settings) {
  if (settings.has("total-rate")) params.set("total_rate", settings.text("total-rate"));
  if (settings.text("arrivals") != "even") params.set("arrivals", settings.text("arrivals"));
  if (settings.has("latency-limit")) {
    params.set("latency_limit", lower_case(trim(settings.text("latency-limit"))));
  }
}

pb::Pace pace_of(const Settings& settings, uint64_t workers, double mean_bytes,
                 double searched_ops_per_s) {
  const auto ops_per_s = [&](const std::string& name) {
    const Rate rate = settings.defines(name) ? settings.rate(name) : Rate{};
    return rate.ops_per_s + (rate.bytes_per_s / std::max(mean_bytes, 1.0));
  };
  const double total = searched_ops_per_s > 0 ? searched_ops_per_s : ops_per_s("total-rate");
  pb::Pace pace;
  pace.set_ops_per_s(total > 0 ? total / static_cast<double>(std::max<uint64_t>(workers, 1))
                               : ops_per_s("rate"));
  pace.set_poisson(pace.ops_per_s() > 0 && settings.text("arrivals") == "poisson");
  if (total > 0 || pace.poisson()) pace.set_all_workers(workers);
  return pace;
}

}  // namespace lockstep
