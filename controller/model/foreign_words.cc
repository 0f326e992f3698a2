#include "controller/model/foreign_words.h"

#include <algorithm>
#include <map>

#include "controller/model/nearest.h"

namespace lockstep {
namespace {

// A word may have several meanings, of which the first that the command knows is taken.
const std::multimap<std::string, std::string>& foreign_options() {
  static const std::multimap<std::string, std::string> kOurs = {
      // fio
      {"bs", "block"},
      {"blocksize", "block"},
      {"block-size", "block"},
      {"bsrange", "block"},
      {"bssplit", "block"},
      {"rw", "tests"},
      {"readwrite", "tests"},
      {"ioengine", "engine"},
      {"iodepth", "depth"},
      {"numjobs", "threads"},
      {"runtime", "duration"},
      {"time-based", "duration"},
      {"ramp-time", "warmup"},
      {"loops", "repeat"},
      {"filesize", "size"},
      {"nrfiles", "files"},
      {"rwmixread", "read-percent"},
      {"rwmixwrite", "read-percent"},
      {"rate-iops", "rate"},
      {"fsync", "fsync-every"},
      {"fdatasync", "fdatasync-every"},
      {"randseed", "seed"},
      {"random-distribution", "skew"},
      {"latency-target", "latency-limit"},
      {"invalidate", "cache"},
      {"do-verify", "verify"},
      {"cpus-allowed", "cpus"},
      {"numa-cpu-nodes", "numa-nodes"},
      {"buffer-compress-percentage", "compressible"},
      {"output", "json"},
      {"output-format", "json"},
      {"parse-only", "dry-run"},
      // iperf3
      {"c", "hosts"},
      {"client", "hosts"},
      {"t", "duration"},
      {"time", "duration"},
      {"P", "streams"},
      {"parallel", "streams"},
      {"parallel", "threads"},
      {"u", "protocol udp"},
      {"udp", "protocol udp"},
      {"b", "rate"},
      {"bitrate", "rate"},
      {"bandwidth", "rate"},
      {"l", "block"},
      {"length", "block"},
      {"w", "buffer"},
      {"window", "buffer"},
      {"O", "warmup"},
      {"omit", "warmup"},
      {"p", "data-ports"},
      {"port", "data-ports"},
      {"B", "network"},
      {"bind", "network"},
      {"bind-dev", "network"},
      {"C", "congestion"},
      {"A", "cpus"},
      {"affinity", "cpus"},
      {"R", "both-ways"},
      {"reverse", "both-ways"},
      {"bidir", "both-ways"},
      {"i", "interval"},
      {"J", "json"},
      {"logfile", "json"},
  };
  return kOurs;
}

}  // namespace

std::optional<std::string> option_meant_by(std::string_view word,
                                           const std::vector<std::string>& known) {
  const std::string name =
      with_dashes(std::string(word.substr(std::min(word.find_first_not_of('-'), word.size()))));
  const auto [first, last] = foreign_options().equal_range(name);
  for (auto meaning = first; meaning != last; ++meaning) {
    const std::string& ours = meaning->second;
    if (std::ranges::count(known, ours.substr(0, ours.find(' '))) > 0) return ours;
  }
  // A word that is right elsewhere is no slip of the fingers.
  return first == last ? nearest(name, known) : std::nullopt;
}

std::string our_word_for_choice(const std::string& word) {
  static const std::map<std::string, std::string> kOurs = {
      {"io_uring", "uring"}, {"io-uring", "uring"}, {"iouring", "uring"}, {"posix_aio", "posixaio"},
      {"pvsync", "vector"},  {"vsync", "vector"},   {"randrw", "mixed"}};
  const auto found = kOurs.find(word);
  return found == kOurs.end() ? word : found->second;
}

}  // namespace lockstep
