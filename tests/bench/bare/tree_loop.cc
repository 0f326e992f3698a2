// The ceiling for a benchmark of small files: an open, a write or a read, and a close.
//
//   tree_loop write|read DIRECTORY FILES BYTES    prints files a second
//
// Both make the files, a thousand to a directory. `read` then times a shuffled pass over them.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "bare.h"

namespace {

struct Entry {
  int directory;
  std::string name;
};

double pass_over(const std::vector<Entry>& entries, std::vector<char>& data, bool writes) {
  const auto size = static_cast<ssize_t>(data.size());
  const Clock::time_point start = Clock::now();
  for (const Entry& entry : entries) {
    const int fd = ::openat(entry.directory, entry.name.c_str(),
                            writes ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY, 0600);
    require(fd >= 0, "open");
    require((writes ? ::write(fd, data.data(), size) : ::read(fd, data.data(), size)) == size,
            "move");
    ::close(fd);
  }
  return static_cast<double>(entries.size()) / seconds_since(start);
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 5, "usage: tree_loop MODE DIRECTORY FILES BYTES");
  std::vector<Entry> entries;
  int directory = -1;
  for (long file = 0; file < std::stol(argv[3]); ++file) {
    if (file % 1000 == 0) {
      const std::string path = std::string(argv[2]) + "/" + std::to_string(file);
      require(::mkdir(path.c_str(), 0700) == 0, "mkdir");
      directory = ::open(path.c_str(), O_PATH);
    }
    entries.push_back({directory, std::to_string(file)});
  }
  std::vector<char> data(std::stol(argv[4]), 1);
  double rate = pass_over(entries, data, true);
  if (std::string(argv[1]) == "read") {
    std::ranges::shuffle(entries, std::mt19937(std::random_device()()));
    rate = pass_over(entries, data, false);
  }
  std::printf("%f\n", rate);
}
