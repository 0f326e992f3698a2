#include "agent/workloads/files/place_sample.h"

#include <numeric>
#include <random>
#include <thread>

#include "agent/core/buffer.h"
#include "agent/engines/transfer.h"
#include "agent/targets/target_table.h"
#include "agent/workloads/files/existing_files.h"
#include "agent/workloads/files/file_order.h"
#include "agent/workloads/files/stock_files.h"
#include "common/scratch_names.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr uint64_t kPlaceBytes = 4 * kKiB;
constexpr uint32_t kMostPlaces = 10'000;
// Enough to show how much the time of a cache's answer varies.
constexpr int kFewestRereads = 24;
// A disk that has only just answered may overlap its next seek with our own work, and seem quick.
constexpr Nanos kRestBeforeAPlace = 1200us;

// The offsets to read in each file, so that every byte of them all is as likely as any other.
std::vector<std::vector<uint64_t>> draw_places(const std::vector<uint64_t>& sizes, uint32_t count,
                                               std::mt19937_64& random) {
  std::vector<std::vector<uint64_t>> places(sizes.size());
  const uint64_t stride = std::reduce(sizes.begin(), sizes.end()) / std::max(count, 1U);
  size_t file = 0;
  uint64_t file_starts = 0;
  for (uint64_t place = 0; place < count && stride > 0; ++place) {
    const uint64_t byte = (place * stride) + (random() % stride);
    while (byte >= file_starts + sizes[file]) file_starts += sizes[file++];
    places[file].push_back((byte - file_starts) / kPlaceBytes * kPlaceBytes);
  }
  // Backwards, so that no read looks like the start of a stream.
  for (std::vector<uint64_t>& offsets : places) std::ranges::reverse(offsets);
  return places;
}

class ListedFiles final : public FileList {
 public:
  explicit ListedFiles(const pb::SamplePlaces& query) : query_(query) {}

  uint64_t count() const override { return query_.paths_size(); }
  void locate(uint64_t number, TreeFile& file) const override {
    file = {query_.paths(static_cast<int>(number)),
            query_.sizes(query_.sizes_size() == 1 ? 0 : static_cast<int>(number))};
  }

 private:
  const pb::SamplePlaces& query_;
};

std::shared_ptr<const FileList> files_to_sample(const pb::SamplePlaces& query,
                                                RunContext& context) {
  if (!query.paths().empty()) return std::make_shared<ListedFiles>(query);
  if (query.tree().has_existing()) return existing_files(query.tree().existing(), context);
  return std::make_shared<StockFiles>(query.tree().stock());
}

bool is_well_formed(const pb::SamplePlaces& query) {
  if (query.places() == 0 || query.places() > kMostPlaces) return false;
  if (!query.has_tree()) return query.files_size() == query.sizes_size();
  if (query.paths().empty())
    return query.tree().has_existing() || !query.tree().stock().sizes().empty();
  return (query.sizes_size() == 1 || query.sizes_size() == query.paths_size()) &&
         std::ranges::all_of(query.paths(), [](const std::string& path) {
           return std::ranges::all_of(split(path, '/'), is_own_name);
         });
}

class PlaceSampler {
 public:
  PlaceSampler(const pb::SamplePlaces& query, RunContext& context)
      : query_(query), context_(context), random_(query.seed()) {}

  void sample_extents(bool direct) {
    std::vector<uint64_t> sizes;
    for (const uint64_t size : query_.sizes()) sizes.push_back(size / kPlaceBytes * kPlaceBytes);
    const auto places = draw_places(sizes, query_.places(), random_);
    pb::FileJob job;
    job.mutable_engine()->set_name("psync");
    job.mutable_engine()->set_direct(direct);
    job.mutable_engine()->set_depth(1);
    job.mutable_source()->set_block(kPlaceBytes);
    for (int number = 0; number < query_.files_size(); ++number) {
      if (places[number].empty()) continue;
      const pb::DiskFile& file = query_.files(number);
      job.mutable_files()->set_size(sizes[number]);
      const auto volume = open_volume(file.target(), context_);
      const auto engine = volume->open({job, file, false, false, buffer_.bytes()});
      const auto read = [&](uint64_t offset) {
        const uint64_t start = (file.offset() + offset) / kPlaceBytes * kPlaceBytes;
        transfer_one(*engine,
                     {.buffer = buffer_.bytes().data(), .offset = start, .length = kPlaceBytes});
      };
      time_file(places[number], sizes[number] - kPlaceBytes, true, read, [&] {
        if (!direct) engine->evict();
      });
    }
  }

  void sample_tree(bool direct) {
    const pb::TreeJob& job = query_.tree();
    const auto volume = open_volume(job.target(), context_);
    const auto tree = volume->open_tree(job.scratch(), direct);
    tree->read_only_parts();
    const std::shared_ptr<const FileList> files = files_to_sample(query_, context_);
    // The places are then drawn from these, by their sizes.
    std::vector<TreeFile> chosen(std::min<uint64_t>(files->count(), 2ULL * query_.places()));
    std::vector<uint64_t> sizes;
    for (TreeFile& file : chosen) {
      files->locate(shuffled_place(sizes.size(), files->count(), query_.seed()), file);
      if (!file.size && tree->open(file.path, Tree::Use::kRead) == 0) {
        file.size = tree->size();
        tree->close();
      }
      sizes.push_back(file.size.value_or(0));
      context_.show_life();
    }
    const auto places = draw_places(sizes, query_.places(), random_);
    for (size_t number = 0; number < chosen.size(); ++number) {
      if (places[number].empty() || tree->open(chosen[number].path, Tree::Use::kRead) != 0)
        continue;
      const uint64_t past_the_end = (sizes[number] + kPlaceBytes) / kPlaceBytes * kPlaceBytes;
      time_file(
          places[number], past_the_end, false,
          [&](uint64_t offset) { tree->read(buffer_.bytes(), offset); },
          [&] {
            if (!direct) tree->evict_file();
          });
      tree->close();
    }
  }

  pb::PlaceTimes times;

 private:
  // A server opens a file at its first read, which must not pass for a wait on a disk. So that one
  // is of the `spare` place, and is not timed. A cache holds on to what is read twice, so where it
  // can, the spare place also stands in for the second reads.
  template <typename Read, typename Evict>
  void time_file(const std::vector<uint64_t>& offsets, uint64_t spare, bool spare_has_data,
                 const Read& read, const Evict& evict) {
    const auto time_ns = [&](uint64_t offset) {
      context_.show_life();
      evict();
      const Instant began = monotonic_now();
      read(offset);
      return static_cast<double>((monotonic_now() - began).count());
    };
    time_ns(spare);
    // A long path gives the disk its rest anyway.
    const bool must_rest = time_ns(spare) < static_cast<double>(kRestBeforeAPlace.count());
    const uint32_t rereads = (kFewestRereads + query_.places() - 1) / query_.places();
    for (const uint64_t offset : offsets) {
      if (must_rest) {
        std::this_thread::sleep_for(kRestBeforeAPlace);
        // The CPUs at both ends have gone idle, and waking them must not pass for a disk either.
        time_ns(spare);
        time_ns(spare);
      }
      times.add_first_ns(time_ns(offset));
      for (uint32_t again = 0; again < rereads; ++again)
        times.add_again_ns(time_ns(spare_has_data ? spare : offset));
    }
  }

  const pb::SamplePlaces& query_;
  RunContext& context_;
  std::mt19937_64 random_;
  Buffer buffer_{kPlaceBytes};
};

}  // namespace

pb::PlaceTimes sample_places(const pb::SamplePlaces& query, RunContext& context) {
  if (!is_well_formed(query)) throw unsound_order("this sample");
  // Some file systems have no direct I/O.
  for (const bool direct : {true, false}) {
    try {
      PlaceSampler sampler(query, context);
      query.has_tree() ? sampler.sample_tree(direct) : sampler.sample_extents(direct);
      return std::move(sampler.times);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a real fault shows in the next phase.
    }
  }
  return {};
}

}  // namespace lockstep
