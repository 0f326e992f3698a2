#include "controller/frontends/iozone/passes.h"

#include <algorithm>

#include "common/text.h"

namespace lockstep::iozone {
namespace {

using Disk = pb::FileJob;

// In the order of the table's columns.
// clang-format off
constexpr auto kPasses = std::to_array<Pass>({
  {"write", 0, false, Disk::WRITE, Disk::SEQUENTIAL, "sync", "Writer", "Writer", "initial writers", "Initial write", "wol"},
  {"rewrite", 0, true, Disk::WRITE, Disk::SEQUENTIAL, "sync", "Re-writer", "Re-writer", "rewriters", "Rewrite", "rwol"},
  {"read", 1, false, Disk::READ, Disk::SEQUENTIAL, "sync", "Reader", "Reader", "readers", "Read", "rol"},
  {"reread", 1, true, Disk::READ, Disk::SEQUENTIAL, "sync", "Re-Reader", "Re-reader", "re-readers", "Re-read", "rrol"},
  {"randread", 2, false, Disk::READ, Disk::RANDOM, "sync", "Random read", "Random Read", "random readers", "Random read", "randrol"},
  {"randwrite", 2, false, Disk::WRITE, Disk::RANDOM, "sync", "Random write", "Random Write", "random writers", "Random write", "randwol"},
  {"backread", 3, false, Disk::READ, Disk::BACKWARD, "sync", "Backward read", "Backward Read", "reverse readers", "Reverse Read", "revol"},
  {"recrewrite", 4, false, Disk::WRITE, Disk::SAME_BLOCK, "sync", "Record rewrite", "Record Rewrite", "", "", "recwol"},
  {"strideread", 5, false, Disk::READ, Disk::IOZONE_STRIDED, "sync", "Stride read", "Stride Read", "stride readers", "Stride read", "strol"},
  {"fwrite", 6, false, Disk::WRITE, Disk::SEQUENTIAL, "stdio", "Fwrite", "Fwrite", "fwriters", "Fwrite", "fwol"},
  {"frewrite", 6, true, Disk::WRITE, Disk::SEQUENTIAL, "stdio", "Re-Fwrite", "Re-fwrite", "", "", "rfwol"},
  {"fread", 7, false, Disk::READ, Disk::SEQUENTIAL, "stdio", "Fread", "Fread", "freaders", "Fread", "frol"},
  {"freread", 7, true, Disk::READ, Disk::SEQUENTIAL, "stdio", "Re-Fread", "Re-fread", "", "", "rfrol"},
  {"mixed", 8, false, Disk::MIXED, Disk::RANDOM, "sync", "", "", "mixed workload", "Mixed workload", "mixol"},
  {"pwrite", 9, false, Disk::WRITE, Disk::SEQUENTIAL, "psync", "Pwrite", "Pwrite", "pwrite writers", "Pwrite", "pwol"},
  {"repwrite", 9, true, Disk::WRITE, Disk::SEQUENTIAL, "psync", "Re-Pwrite", "Re-pwrite", "", "", "rpwol"},
  {"pread", 10, false, Disk::READ, Disk::SEQUENTIAL, "psync", "Pread", "Pread", "pread readers", "Pread", "prol"},
  {"repread", 10, true, Disk::READ, Disk::SEQUENTIAL, "psync", "Re-Pread", "Re-pread", "", "", "rprol"},
  {"pwritev", 11, false, Disk::WRITE, Disk::RANDOM, "vector", "Pwritev", "Pwritev", "pwritev writers", "Pwritev", "pwvol"},
  {"repwritev", 11, true, Disk::WRITE, Disk::RANDOM, "vector", "Re-Pwritev", "Re-pwritev", "", "", "rpwvol"},
  {"preadv", 12, false, Disk::READ, Disk::RANDOM, "vector", "Preadv", "Preadv", "preadv readers", "Preadv", "prvol"},
  {"repreadv", 12, true, Disk::READ, Disk::RANDOM, "vector", "Re-Preadv", "Re-preadv", "", "", "rprvol"},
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

bool is_skipped(const Request& request, const Pass& pass) {
  return pass.second && request.has("+n");
}

}  // namespace lockstep::iozone
