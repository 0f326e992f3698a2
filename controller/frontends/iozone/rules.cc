#include "controller/frontends/iozone/rules.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "common/error.h"
#include "common/text.h"
#include "controller/frontends/iozone/client_file.h"
#include "controller/frontends/iozone/grid.h"
#include "controller/frontends/iozone/passes.h"
#include "controller/frontends/iozone/places.h"

namespace lockstep::iozone {
namespace {

void refuse_together(const Request& request, std::string_view these, std::string_view those,
                     std::string_view remedy) {
  for (const std::string& one : split_words(these)) {
    for (const std::string& other : split_words(those)) {
      if (!request.has(one) || !request.has(other)) continue;
      throw bad_input(fmt::format("-{} and -{} don't go together; {}", one, other, remedy));
    }
  }
}

void warn_idle(Request& request, std::string_view flags, std::string_view without) {
  for (const std::string& flag : split_words(flags)) {
    if (!request.has(flag)) continue;
    request.warnings.push_back(fmt::format("-{} has no effect without {}", flag, without));
  }
}

void refuse_conflicts(const Request& request) {
  refuse_together(request, "t l u", "a A n g y q", "workers take one -s and one -r");
  refuse_together(request, "t l u", "f", "name the workers' files with -F");
  refuse_together(request, "t l u", "N U", "drop one of them");
  refuse_together(request, "a A f", "F +R", "use -f for a table, and -F with -t");
  refuse_together(request, "B D G H", "k", "choose one way to do I/O");
  refuse_together(request, "B D G", "H", "choose one way to do I/O");
  refuse_together(request, "K", "H k", "drop -K");
  refuse_together(request, "O", "N", "choose one unit");
  refuse_together(request, "+E", "+d V", "another program's file cannot be checked");
  if (request.duplicate_everywhere_percent + request.duplicate_in_file_percent > 100) {
    throw bad_input("-+y and -+C add up to over 100 percent; lower one of them");
  }
}

void settle_workers(Request& request) {
  std::vector<uint64_t>& counts = request.worker_counts;
  if (request.has("l") || request.has("u")) {
    const uint64_t fewest = std::max<uint64_t>(request.fewest_workers, 1);
    const uint64_t most = request.has("u") ? request.most_workers : fewest;
    if (fewest > most) throw bad_input("-l is above -u; swap them");
    for (uint64_t count = fewest; count <= most; ++count) counts.push_back(count);
  }
  std::set<uint64_t> seen;
  std::erase_if(counts, [&](uint64_t count) { return !seen.insert(count).second; });
  if (!request.throughput()) {
    if (request.has("F") || request.has("+R")) {
      throw bad_input("-F and -+R name workers' files; add -t N, or use -f");
    }
    warn_idle(request, "T x C +k +p +K +B", "-t");
    warn_idle(request, "+m", "-t: this run is on this machine alone");
    return;
  }
  if (request.file_sizes.size() > 1 || request.record_sizes.size() > 1) {
    throw bad_input("workers take one -s and one -r; run once for each size");
  }
  const uint64_t most = std::ranges::max(counts);
  if (!request.files.empty() && request.files.size() < most) {
    throw bad_input(fmt::format("-F names {} for {} workers; name one for each",
                                counted(request.files.size(), "file"), most));
  }
  if (request.files.size() > most) {
    request.warnings.push_back(
        fmt::format("only the first {} will be used", counted(most, "file")));
  }
  if (!request.has("+m")) return;
  request.clients = read_client_file(request.client_file);
  if (request.clients.size() < most) {
    throw bad_input(fmt::format("{} has {} for {} workers; add lines or lower -t",
                                request.client_file, counted(request.clients.size(), "client"),
                                most));
  }
  request.clients.resize(most);
}

void settle_sizes(Request& request) {
  for (std::vector<uint64_t>* sizes : {&request.file_sizes, &request.record_sizes}) {
    if (!std::ranges::is_sorted(*sizes)) {
      request.warnings.emplace_back("sizes run in ascending order; IOzone would drop some");
    }
    std::ranges::sort(*sizes);
    sizes->erase(std::ranges::unique(*sizes).begin(), sizes->end());
  }
  if (!sweeps(request)) warn_idle(request, "n g y q z +x", "-a");
  if (std::ranges::max(record_axis(request)) > 16UL * 1024) {
    throw bad_input("a record is at most 16m; lower -r, -y or -q");
  }
  const std::vector<Cell> cells = grid(request);
  if (cells.empty()) throw bad_input("the record is larger than the file; lower -r or raise -s");
  for (const uint64_t record : request.record_sizes) {
    if (std::ranges::count(cells, record, &Cell::record_kib) > 0) continue;
    request.warnings.push_back(fmt::format("-r {} is skipped: it is larger than the file", record));
  }
}

void settle_tests(Request& request) {
  if (request.has("A") && request.tests.empty()) request.tests = {0, 1};
  const std::vector<const Pass*> passes = selected_passes(request);
  for (const uint64_t test : request.tests) {
    if (std::ranges::count(passes, test, &Pass::test) > 0) continue;
    const std::string why = fmt::format("test {} {}", test, obstacle_to(request, test));
    if (passes.empty()) throw bad_input(why + "; choose another with -i");
    request.warnings.push_back(why + ", and is skipped");
  }
  const auto writes = [](const Pass* pass) { return pass->work().access != pb::FileJob::READ; };
  if (request.has("+E") && (request.files.empty() || std::ranges::any_of(passes, writes))) {
    throw bad_input("-+E only reads; name the file with -f or -F, and choose -i 1, 3, 5, 7 or 10");
  }
}

void settle_directory(Request& request) {
  if (request.directory == ".") return;
  const bool used = request.files.empty() && !request.cluster();
  request.warnings.push_back(fmt::format("the stray word '{}' is {}", request.directory,
                                         used ? "taken as the directory to test" : "ignored"));
}

// Only the very mount that was named may be cycled, never the one that holds a plain directory.
void settle_mount(Request& request) {
  if (!request.has("U")) return;
  struct statx status{};
  if (::statx(AT_FDCWD, request.mount_point.c_str(), 0, 0, &status) < 0 ||
      (status.stx_attributes_mask & ~status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) {
    throw bad_input(fmt::format("-U {} is not a mount point; mount it first", request.mount_point));
  }
  request.mount_point = std::filesystem::canonical(request.mount_point);
  const std::string file = std::filesystem::weakly_canonical(places_of(request).front().path());
  if (!file.starts_with(request.mount_point + "/")) {
    request.warnings.push_back(
        fmt::format("{} is not under -U's mount; move it there with -f", file));
  }
}

void settle_sheet(Request& request) {
  if (!request.has("b")) return;
  request.given.insert("R");
  if (!lower_case(request.sheet).ends_with(".xlsx")) return;
  if (!request.outputs.emplace("xlsx", std::exchange(request.sheet, "")).second) {
    throw bad_input("-b and --xlsx both name a workbook; drop one of them");
  }
}

}  // namespace

void apply_rules(Request& request) {
  refuse_conflicts(request);
  settle_workers(request);
  settle_sizes(request);
  settle_tests(request);
  settle_directory(request);
  settle_mount(request);
  settle_sheet(request);
  if (request.cluster() && request.has("P")) {
    request.warnings.emplace_back("-P is not passed to a cluster's clients");
  }
  if (!request.has("+w")) warn_idle(request, "+y +C", "-+w");
  if (!request.has("J")) warn_idle(request, "+J", "-J");
  if (request.has("G") && !request.has("B") && !request.has("D")) {
    request.warnings.emplace_back("-G turns mmap on; IOzone would ignore it without -B");
  }
  if (request.has("I") && request.uses_mmap()) {
    request.given.erase("I");
    request.warnings.emplace_back("-I has no effect on mmap, which always uses the page cache");
  }
}

}  // namespace lockstep::iozone
