#include "agent/probes/signatures.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <memory>

#include "common/error.h"

namespace lockstep {
namespace {

// Loaded only when it is needed, so that the agent starts on a host without it.
template <typename Function>
Function* blkid_function(const char* symbol) {
  static void* const kLibrary = ::dlopen("libblkid.so.1", RTLD_NOW);
  void* function = kLibrary == nullptr ? nullptr : ::dlsym(kLibrary, symbol);
  if (function != nullptr) return reinterpret_cast<Function*>(function);
  throw bad_input(
      "--overwrite needs libblkid.so.1 to see what it would destroy, and this host lacks it; "
      "install util-linux");
}

}  // namespace

std::optional<std::string> find_signature(int fd, const std::string& path) {
  // From blkid.h: the type, and also a superblock whose checksum is bad.
  constexpr int kSuperblockFlags = (1 << 5) | (1 << 10);
  const auto set_device =
      blkid_function<int(void*, int, int64_t, int64_t)>("blkid_probe_set_device");
  const auto next_signature = blkid_function<int(void*)>("blkid_do_probe");
  const auto look_up =
      blkid_function<int(void*, const char*, const char**, size_t*)>("blkid_probe_lookup_value");
  const std::unique_ptr<void, void (*)(void*)> probe(
      blkid_function<void*()>("blkid_new_probe")(),
      blkid_function<void(void*)>("blkid_free_probe"));
  int outcome = probe ? set_device(probe.get(), fd, 0, 0) : -1;
  if (outcome == 0) {
    blkid_function<int(void*, int)>("blkid_probe_set_superblocks_flags")(probe.get(),
                                                                         kSuperblockFlags);
    blkid_function<int(void*, int)>("blkid_probe_enable_partitions")(probe.get(), 1);
  }
  while (outcome == 0 && (outcome = next_signature(probe.get())) == 0) {
    for (const char* key : {"TYPE", "PTTYPE"}) {
      const char* name = nullptr;
      // An Atari partition table has no magic number, and is often seen in random data.
      if (look_up(probe.get(), key, &name, nullptr) == 0 && std::string_view(name) != "atari") {
        return name;
      }
    }
  }
  if (outcome > 0) return std::nullopt;
  throw bad_input(
      fmt::format("{} cannot be searched for signatures; check that it can be read", path));
}

}  // namespace lockstep
