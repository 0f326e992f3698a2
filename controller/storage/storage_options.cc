#include "controller/storage/storage_options.h"
#include "common/error.h"
#include "controller/model/common_options.h"
#include "controller/search/search.h"
#include "controller/storage/observers.h"

namespace lockstep {
namespace {

using Param = Option::Param;
using Reach = Option::Reach;

Options timing_options() {
  const Option total_rate{.name = "total-rate",
                          .kind = Option::Kind::kRate,
                          .help = "Pace all workers together at this rate"};
  return grouped(
      "Timing",
      {duration_option("").as_param(),
       Option::flag("until-steady",
                    "Run until the rate holds for five intervals, for --duration (2m) at most")
           .as_param(Param::kUnlessDefault)
           .not_with("settled", "both say when the rate is steady"),
       Option::words("settled", "RULE",
                     "End once this holds: iops:2%, bw:1m, iops-slope:0.1%, bw-slope:1%")
           .as_param(),
       Option::duration("settled-for", "How long the rule of --settled must hold", 1ns)
           .by_default("30s")
           .only_for("settled")
           .as_param(),
       Option::duration("settled-after", "How long to wait before judging by --settled")
           .only_for("settled")
           .as_param(),
       rate_option().as_param(),
       Option(total_rate).swept().as_param().not_with("rate", "both set the load"),
       Option::choice("arrivals", "The gaps between operations at a rate", {"even", "poisson"})
           .by_default("even")
           .swept()
           .as_param(Param::kUnlessDefault),
       warmup_option(), repeat_option(), no_stonewall_option().as_param(Param::kUnlessDefault)});
}

Options cache_options(Param names_cache) {
  return grouped(
      "Caches",
      {Option::choice("cache",
                      "How a test finds its files; server is cold clients and a warm server",
                      {"cold", "warm", "server"})
           .by_default("cold")
           .swept()
           .as_param(names_cache),
       Option::flag("drop-caches", "Drop the whole system's caches before each test (root)")
           .as_param(Param::kUnlessDefault),
       Option::flag("remount", "Unmount and mount the target's fstab entry before each test")
           .reaching(Reach::kGrant),
       Option::flag("no-flush", "Stop the clock with changes still in memory")
           .fixing_size()
           .as_param(Param::kUnlessDefault)});
}

}  // namespace

Options storage_options(bool always_names_cache) {
  Options of_searches;
  for (const Search& search : searches()) of_searches = of_searches + search.options;
  return grouped("Searches", of_searches) + timing_options() +
         cache_options(always_names_cache ? Param::kAlways : Param::kUnlessDefault) +
         observer_options() +
         grouped("Hosts", {Option::flag("mixed-targets",
                                        "Run even if the hosts don't all see the same export")});
}

Options sized_file_options() {
  return grouped(
      "Files",
      {Option::percent("fit", "Shrink the files, if need be, to this share of the free space", 1,
                       95)
           .fixing_size(),
       Option::duration("wear-out",
                        "Write for this long; then every worker catches up with the fastest", 1ms,
                        24h)
           .fixing_size()
           .only_for("tests=write")
           .as_param()
           .not_with("duration until-steady settled rate total-rate latency-limit io-size ops "
                     "start-delay size=auto",
                     "it decides how long and how fast the write runs"),
       Option::text("keep", "NAME", "Leave the files in TARGET/lockstep-NAME for a later run",
                    Reach::kHosts)
           .fixing_size()
           .not_with("shared-file directory=shared", "each host keeps files of its own")
           .not_with("tests=cachesize", "that test writes larger and larger files")
           .not_with("duplicates data-pattern",
                     "a kept file's label cannot record that, though --file can do without one"),
       Option::flag("verify", "Check every byte read, and read back what was written")
           .as_param(Param::kUnlessDefault)});
}

std::optional<SteadyRule> steady_rule_of(const Settings& settings) {
  if (settings.flag("until-steady")) return SteadyRule();
  if (!settings.has("settled")) return std::nullopt;
  try {
    return SteadyRule(settings.text("settled"), settings.duration("settled-for"),
                      settings.duration("settled-after"));
  } catch (const Error& error) {
    throw bad_input(std::string("--settled: ") + error.what());
  }
}

}  // namespace lockstep
