#include "controller/families/files/files_setup.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "common/limits.h"
#include "common/operation_kind.h"
#include "common/target.h"
#include "controller/model/nearest.h"
#include "controller/model/shapes.h"
#include "controller/storage/conduct.h"
#include "controller/storage/file_set.h"
#include "controller/storage/load.h"

namespace lockstep {
namespace {

using pb::TreeJob;

double operation_weight(const std::string& part, std::string_view number) {
  if (const auto weight = positive_weight(number)) return *weight;
  throw bad_input(fmt::format(
      "'{}' is not an operation with a weight above 0; write --mix as in stat:70+read:30",
      printable(part.substr(0, 60))));
}

std::vector<TreeJob::Operation> chosen_tests(const Settings& point) {
  std::vector<std::string> names = point.values("tests");
  if (!point.given("tests") && point.has("keep")) names = {"write", "read"};
  if (!point.given("tests") && point.flag("existing")) names = {"read"};
  if (!point.given("tests") && point.given("mix")) names = {"mix"};
  std::vector<TreeJob::Operation> tests;
  tests.reserve(names.size());
  for (const std::string& name : names) {
    tests.push_back(static_cast<TreeJob::Operation>(std::ranges::find(files_test_names(), name) -
                                                    files_test_names().begin()));
  }
  return tests;
}

bool is_set(const Settings& point, const std::string& name) {
  return point.given(name) && point.text(name) != "false";
}

void refuse_with(const Settings& point, const std::string& reason,
                 const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (is_set(point, name)) throw bad_input(fmt::format("{}; drop --{}", reason, name));
  }
}

void check_existing(const FilesSetup& setup) {
  for (const TreeJob::Operation test : setup.tests) {
    if (test == TreeJob::READ || test == TreeJob::TRAIN) continue;
    throw bad_input(
        fmt::format("--existing only reads files, so it has no {} test; give --tests "
                    "read or train",
                    files_test_names()[test]));
  }
  refuse_with(setup.settings, "--existing takes the files as they are",
              {"files", "size", "fit", "keep", "verify", "directory", "per-directory"});
}

void check_direct(const FilesSetup& setup) {
  constexpr uint64_t kPage = 4 * kKiB;
  const bool aligned = setup.settings.number("block") % kPage == 0 &&
                       std::ranges::all_of(setup.sizes, [](const pb::WeightedSize& size) {
                         return size.bytes() % kPage == 0;
                       });
  if (!aligned) {
    throw bad_input("direct I/O moves whole pages; give --size and --block in multiples of 4k");
  }
}

void check_files_setup(const FilesSetup& setup) {
  const Settings& point = setup.settings;
  const std::vector<std::string> loads = {"rate", "total-rate", "latency-limit"};
  check_load(point);
  if (point.has("skew")) parse_skew(point.text("skew"));
  parse_operation_mix(point.text("mix"));
  if (setup.existing()) check_existing(setup);
  if (point.given("mix") && !setup.has_test(TreeJob::MIX)) {
    throw bad_input("no chosen test uses --mix; add mix to --tests, or drop it");
  }
  if (point.flag("direct")) check_direct(setup);
  if (kind_of(setup.clients[0].target).is_url()) {
    refuse_with(point, "an nfs:// target has no cache on this side", {"remount", "drop-caches"});
  }
  if (point.flag("fsync")) refuse_with(point, "--fsync flushes every file", {"no-flush"});
  if (point.has("keep")) {
    kept_directory(point.text("keep"));
    if (point.text("directory") == "shared") {
      throw bad_input(
          "--keep cannot work with --directory shared: each host keeps its own; drop one");
    }
  }
  if (point.has("wear-out")) {
    refuse_with(point, "--wear-out sets how long and how fast to write", loads);
    refuse_with(point, "--wear-out sets how long to write", {"duration"});
  }
  if (setup.has_test(TreeJob::FIND)) refuse_with(point, "find lists each directory once", loads);
  if (setup.has_test(TreeJob::TRAIN))
    refuse_with(point, "in train, --compute sets the pace", loads);
  if (setup.has_test(TreeJob::TRAIN) && setup.mean_bytes == 0) {
    throw bad_input("train needs files with samples in them; raise --size");
  }
  for (const char* name : {"rate", "total-rate"}) {
    if (point.rate(name).bytes_per_s == 0) continue;
    if (setup.mean_bytes > 0 && !setup.has_test(TreeJob::MIX)) continue;
    throw bad_input(
        fmt::format("this test counts operations, not bytes; give --{} as in 500iops", name));
  }
}

Params files_params(const FilesSetup& setup) {
  const Settings& point = setup.settings;
  Params params;
  add_client_params(params, setup.clients);
  add_load_params(params, point);
  params.set("cache", point.text("cache"));
  Options shown;
  for (const Option& option : point.options()) {
    const bool shapes_figures =
        std::ranges::count(std::array{"existing", "directory", "per-directory", "order", "skew",
                                      "duration", "wear-out", "rate", "no-stonewall", "block",
                                      "direct", "drop-caches", "fsync", "no-flush", "verify"},
                           option.name) > 0;
    const bool trains = option.group == "Training" && option.name != "accelerators";
    if (shapes_figures || trains) shown.push_back(option);
  }
  if (setup.accelerators() > 0) params.set("accelerators", setup.accelerators());
  add_given_params(params, point, shown);
  if (setup.has_test(TreeJob::MIX)) {
    params.set("mix", join(split_words(lower_case(point.text("mix"))), ""));
  }
  if (!setup.existing() && (point.given("files") || !setup.writes_for_a_time()) &&
      !point.has("wear-out")) {
    params.set("files", setup.files);
  }
  return params;
}

}  // namespace

std::vector<double> parse_operation_mix(std::string_view text) {
  const std::vector<std::string> names(kOperationNames.begin(),
                                       kOperationNames.begin() + kMixedKinds);
  std::vector<double> weights(names.size());
  for (const std::string& part : split(lower_case(text), '+')) {
    const std::vector<std::string> halves = split(part, ':');
    const double weight = operation_weight(part, halves.size() == 2 ? halves[1] : "");
    const size_t place = std::ranges::find(names, halves[0]) - names.begin();
    if (place == names.size()) throw unknown_word("operation", halves[0], names);
    if (std::exchange(weights[place], weight) > 0) {
      throw bad_input(fmt::format("the mix has {} twice; give it one weight", halves[0]));
    }
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (text.find('%') != std::string::npos && std::abs(total - 100) > 0.5) {
    throw bad_input(fmt::format(
        "the shares add up to {:g}%; make that 100, or drop the % for relative weights", total));
  }
  using enum OperationKind;
  for (const auto& [makes, removes] : {std::pair{kCreate, kUnlink}, {kMkdir, kRmdir}}) {
    const auto maker = static_cast<size_t>(makes);
    const auto remover = static_cast<size_t>(removes);
    if (weights[remover] <= weights[maker]) continue;
    throw bad_input(
        fmt::format("the mix would remove more than it makes; give {} at least the "
                    "weight of {}",
                    names[maker], names[remover]));
  }
  return weights;
}

Unit FilesSetup::unit_of(TreeJob::Operation test) const {
  const bool moves_bytes =
      test == TreeJob::WRITE || test == TreeJob::READ || test == TreeJob::TRAIN;
  return moves_bytes && mean_bytes > 0 ? Unit::kBytesPerSecond : Unit::kOpsPerSecond;
}

bool FilesSetup::writes_for_a_time() const {
  return has_test(TreeJob::WRITE) &&
         (settings.has("duration") || settings.has("wear-out") || settings.has("latency-limit"));
}

void FilesSetup::set_sizes(std::vector<pb::WeightedSize> mix) {
  sizes = std::move(mix);
  mean_bytes = mean_size(sizes);
  if (existing()) return;
  if (sizes.size() == 1) {
    params.set("size", sizes[0].bytes());
    return;
  }
  std::vector<std::string> pieces;
  for (const pb::WeightedSize& size : sizes) {
    uint64_t number = size.bytes();
    size_t unit = 0;
    for (; number > 0 && number % kKiB == 0 && unit < 4; ++unit) number /= kKiB;
    pieces.push_back(
        fmt::format("{}{}:{}", number, std::array{"", "k", "m", "g", "t"}.at(unit), size.weight()));
  }
  params.set("size", join(pieces, "+"));
}

FilesSetup read_files_setup(const Settings& point, const std::string& target,
                            const std::vector<HostSpec>& hosts, bool own_threads) {
  FilesSetup setup{.settings = point,
                   .clients = disk_clients(point, target, hosts, own_threads),
                   .tests = chosen_tests(point),
                   .files = point.number("files"),
                   .most_files = point.given("files") ? point.number("files") : kMaxTreeFiles};
  setup.params = files_params(setup);
  setup.set_sizes(parse_size_mix(point.text("size")));
  check_files_setup(setup);
  return setup;
}

}  // namespace lockstep
