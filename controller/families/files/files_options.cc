#include "controller/families/files/files_options.h"
#include <fmt/format.h>
#include <numeric>
#include "common/limits.h"
#include "common/operation_kind.h"
#include "controller/model/common_options.h"
#include "controller/model/nearest.h"
#include "controller/model/shapes.h"
#include "controller/storage/storage_options.h"

namespace lockstep {
namespace {

Options tree_options() {
  return grouped(
      "Work",
      {tests_option(files_test_names(), "write,read,delete"), clients_option(), threads_option("1"),
       Option::count("files", "Files for each worker", kMaxTreeFiles)
           .fixing_size()
           .by_default("10000")
           .swept(),
       Option::size("size", "Bytes in each file, or a weighted mix: 4k:70+1m:30", kMaxFileBytes, 0)
           .by_default("64k")
           .swept()
           .or_mix(),
       Option::flag("existing", "Read the files that are in TARGET, and change nothing")
           .fixing_size()
           .as_param()
           .not_with("files size fit keep verify directory per-directory",
                     "it takes the files as they are"),
       Option::choice("directory", "A tree for each worker, or one directory for all",
                      {"private", "shared"})
           .by_default("private")
           .swept()
           .as_param(),
       Option::count("per-directory", "Files in each directory of a worker's tree", kMaxTreeFiles)
           .by_default("1000")
           .swept()
           .only_for("directory=private")
           .as_param(),
       Option::choice("order", "The order of the reads", {"shuffled", "listed"})
           .by_default("shuffled")
           .swept()
           .as_param(),
       Option::words("skew", "SKEW", "Draw the files to use: zipf:1.2, hot:20:80, uniform")
           .only_for("tests=read,mix,train")
           .as_param(),
       Option::words("mix", "WEIGHTS", "The weights of the operations in mix")
           .by_default("stat:50+read:25+write:15+create:5+unlink:5")});
}

Options tree_io_options() {
  return grouped("I/O", {Option::size("block", "The most bytes in one call", kMaxBlockBytes)
                             .by_default("1m")
                             .swept()
                             .as_param(),
                         Option::flag("direct", "Bypass the page cache (O_DIRECT)").as_param(),
                         Option::flag("fsync", "Flush each file before closing it")
                             .as_param()
                             .not_with("no-flush", "it flushes every file")});
}

Options training_options() {
  Options options = grouped(
      "Training",
      {Option::count("accelerators",
                     "Simulate N in all, each with --threads readers; else find the most", kMiB)
           .or_word("each-host"),
       Option::count("batch", "Samples in each accelerator's step", kMiB)
           .by_default("1")
           .as_param(),
       Option::duration("compute", "The time of a step", 1us, 1h).by_default("100ms").as_param(),
       Option::count("samples-per-file", "Samples in each file", kGiB).by_default("1").as_param(),
       Option::count("prefetch", "Batches that each reader may be ahead", 100)
           .by_default("2")
           .as_param(),
       Option::percent("utilisation", "An accelerator is fed if it is this busy", 1, 99)
           .by_default("90")
           .as_param()});
  for (Option& option : options) option = std::move(option).swept().only_for("tests=train");
  return options;
}

double operation_weight(const std::string& part, std::string_view number) {
  if (const auto weight = positive_weight(number)) return *weight;
  throw bad_input(fmt::format(
      "'{}' is not an operation with a weight above 0; write --mix as in stat:70+read:30",
      printable(part.substr(0, 60))));
}

}  // namespace

const std::vector<std::string>& files_test_names() {
  static const std::vector<std::string> kNames = {"write",  "read", "stat", "find",
                                                  "delete", "mix",  "train"};
  return kNames;
}

Options files_options() {
  return tree_options() + storage_options() + tree_io_options() + sized_file_options() +
         training_options();
}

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

}  // namespace lockstep
