#include "controller/frontends/iozone/passes.h"

#include <algorithm>

#include "common/text.h"
#include "controller/analysis/figure_facts.h"

namespace lockstep::iozone {
namespace {

// In the order of the table's columns.
// clang-format off
constexpr auto kPasses = std::to_array<Pass>({
  {"write", 0, false, "Writer", "Writer", "initial writers", "Initial write", "wol"},
  {"rewrite", 0, true, "Re-writer", "Re-writer", "rewriters", "Rewrite", "rwol"},
  {"read", 1, false, "Reader", "Reader", "readers", "Read", "rol"},
  {"reread", 1, true, "Re-Reader", "Re-reader", "re-readers", "Re-read", "rrol"},
  {"randread", 2, false, "Random read", "Random Read", "random readers", "Random read", "randrol"},
  {"randwrite", 2, false, "Random write", "Random Write", "random writers", "Random write", "randwol"},
  {"backread", 3, false, "Backward read", "Backward Read", "reverse readers", "Reverse Read", "revol"},
  {"recrewrite", 4, false, "Record rewrite", "Record Rewrite", "", "", "recwol"},
  {"strideread", 5, false, "Stride read", "Stride Read", "stride readers", "Stride read", "strol"},
  {"fwrite", 6, false, "Fwrite", "Fwrite", "fwriters", "Fwrite", "fwol"},
  {"frewrite", 6, true, "Re-Fwrite", "Re-fwrite", "", "", "rfwol"},
  {"fread", 7, false, "Fread", "Fread", "freaders", "Fread", "frol"},
  {"freread", 7, true, "Re-Fread", "Re-fread", "", "", "rfrol"},
  {"mixed", 8, false, "", "", "mixed workload", "Mixed workload", "mixol"},
  {"pwrite", 9, false, "Pwrite", "Pwrite", "pwrite writers", "Pwrite", "pwol"},
  {"repwrite", 9, true, "Re-Pwrite", "Re-pwrite", "", "", "rpwol"},
  {"pread", 10, false, "Pread", "Pread", "pread readers", "Pread", "prol"},
  {"repread", 10, true, "Re-Pread", "Re-pread", "", "", "rprol"},
  {"pwritev", 11, false, "Pwritev", "Pwritev", "pwritev writers", "Pwritev", "pwvol"},
  {"repwritev", 11, true, "Re-Pwritev", "Re-pwritev", "", "", "rpwvol"},
  {"preadv", 12, false, "Preadv", "Preadv", "preadv readers", "Preadv", "prvol"},
  {"repreadv", 12, true, "Re-Preadv", "Re-preadv", "", "", "rprvol"},
});
// clang-format on

constexpr std::string_view kThroughputOrder =
    "write rewrite read reread backread strideread randread mixed randwrite pwrite pread fwrite "
    "fread pwritev preadv";

bool is_wanted(const Request& request, uint64_t test) {
  if (!request.tests.empty()) return request.tests.contains(test);
  return test <= (request.throughput() || request.has("E") ? 10 : 7);
}

}  // namespace

std::string obstacle_to(const Request& request, uint64_t test) {
  if (test == 8) return request.throughput() ? "" : "needs workers (-t)";
  if (test == 4 && request.throughput()) return "has no throughput mode";
  if (test >= 6 && (request.uses_mmap() || request.uses_aio())) return "cannot use mmap or AIO";
  return "";
}

std::vector<const Pass*> selected_passes(const Request& request) {
  std::vector<const Pass*> passes;
  if (request.throughput()) {
    for (const std::string& name : split_words(kThroughputOrder)) {
      passes.push_back(&*std::ranges::find(kPasses, name, &Pass::name));
    }
  } else {
    for (const Pass& pass : kPasses) passes.push_back(&pass);
  }
  std::erase_if(passes, [&](const Pass* pass) {
    return !is_wanted(request, pass->test) || !obstacle_to(request, pass->test).empty();
  });
  return passes;
}

const Pass& pass_of_test(std::string_view test) {
  return *std::ranges::find(kPasses, name_in_family(std::string(test)), &Pass::name);
}

bool is_skipped(const Request& request, const Pass& pass) {
  return pass.second && request.has("+n");
}

}  // namespace lockstep::iozone
