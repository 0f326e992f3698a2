// The least that a program can do to read a file through libnfs with several calls in flight.
// usage: nfs_loop URL_OF_A_DIRECTORY SIZE BLOCK DEPTH SECONDS
// Writes a file of SIZE bytes, reads it round and round, and prints the bytes read a second,
// and for each second of its CPU time.

#include <fcntl.h>
#include <nfsc/libnfs.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <string>
#include <vector>

namespace {

struct NfsLoop {
  uint64_t bytes = 0;
  uint64_t in_flight = 0;
};

void require_nfs(bool fine, nfs_context* nfs) {
  if (fine) return;
  std::fprintf(stderr, "nfs_loop: %s\n", nfs_get_error(nfs));
  std::_Exit(1);
}

void on_nfs_read(int status, nfs_context* nfs, void* /*data*/, void* state) {
  require_nfs(status > 0, nfs);
  auto& loop = *static_cast<NfsLoop*>(state);
  loop.bytes += status;
  --loop.in_flight;
}

nfsfh* write_nfs_file(nfs_context* nfs, uint64_t size, uint64_t block) {
  nfsfh* file = nullptr;
  require_nfs(nfs_open2(nfs, "/nfs_loop", O_RDWR | O_CREAT, 0644, &file) == 0, nfs);
  std::vector<unsigned char> data(block);
  std::ranges::generate(data, std::minstd_rand(std::random_device()()));
  for (uint64_t offset = 0; offset < size; offset += block) {
    require_nfs(nfs_pwrite(nfs, file, offset, block, data.data()) > 0, nfs);
  }
  require_nfs(nfs_fsync(nfs, file) == 0, nfs);
  return file;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  const uint64_t size = std::strtoull(argv[2], nullptr, 10);
  const uint64_t block = std::strtoull(argv[3], nullptr, 10);
  const uint64_t depth = std::strtoull(argv[4], nullptr, 10);
  const std::chrono::duration<double> duration(std::strtod(argv[5], nullptr));
  nfs_context* nfs = nfs_init_context();
  const nfs_url* url = nfs_parse_url_dir(nfs, argv[1]);
  require_nfs(url != nullptr && nfs_mount(nfs, url->server, url->path) == 0, nfs);
  nfsfh* file = write_nfs_file(nfs, size, block);

  NfsLoop loop;
  const std::clock_t cpu_before = std::clock();
  const auto began = std::chrono::steady_clock::now();
  for (uint64_t offset = 0; std::chrono::steady_clock::now() - began < duration;) {
    for (; loop.in_flight < depth; ++loop.in_flight, offset = (offset + block) % size) {
      require_nfs(nfs_pread_async(nfs, file, offset, block, on_nfs_read, &loop) == 0, nfs);
    }
    pollfd socket{.fd = nfs_get_fd(nfs), .events = static_cast<short>(nfs_which_events(nfs))};
    ::poll(&socket, 1, 1000);
    require_nfs(nfs_service(nfs, socket.revents) == 0, nfs);
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  const double cpu_s = static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC;
  const auto bytes = static_cast<double>(loop.bytes);
  std::printf("%.0f %.0f\n", bytes / took.count(), bytes / cpu_s);
  return 0;
}
