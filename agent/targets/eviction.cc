#include "agent/targets/eviction.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/probes/backing.h"
#include "agent/probes/drop_caches.h"
#include "agent/targets/mounted/directory.h"
#include "agent/targets/mounted/scratch.h"
#include "agent/targets/observer.h"
#include "agent/targets/volume/witness.h"
#include "common/error.h"
#include "common/scratch_names.h"

namespace lockstep {
namespace {

void drop_pages(int file, const std::string& path) {
  const int error = ::posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  if (error != 0) throw os_error("evict", path, error);
}

void drop_own_entries(int directory, const std::string& path, bool listings_only,
                      RunContext& context) {
  for_each_entry(directory, path, [&](const std::string& name, unsigned char type) {
    if (!is_own_name(name) || (type != DT_DIR && (type != DT_REG || listings_only))) return;
    const std::string entry = path + "/" + name;
    const Descriptor opened(
        checked(::openat(directory, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC),
                "open", entry));
    if (type == DT_DIR && !listings_only) drop_own_entries(opened.get(), entry, false, context);
    // A network file system keeps a listing in its directory's pages.
    drop_pages(opened.get(), entry);
    context.show_life();
  });
}

bool holds_a_scratch(const pb::EvictFiles& query, RunContext& context) {
  try {
    const Descriptor place = context.permissions().open(query.target(), O_PATH);
    // On the server itself, a mount of the export at the same path would show the scratch too.
    return !Backing(place.get()).is_remote() &&
           std::ranges::any_of(query.scratches(), [&](const std::string& name) {
             return Scratch(place.get(), query.target(), name, context).exists();
           });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

pb::Evicted evict_files(const pb::EvictFiles& query, RunContext& context) {
  if (query.is_guess() && !holds_a_scratch(query, context)) return {};
  const Descriptor place = context.permissions().open(query.target(), O_PATH);
  const Backing backing(place.get());
  watch_storage(context, query.target(), backing, mount_of(place.get()).point);
  if (query.observe()) context.state<ObservedTarget>().backing = backing;
  pb::Evicted evicted;
  const auto flush_once = [&](const Descriptor& opened) {
    // The advice skips dirty pages, and an fsync for each of many small files would take long.
    if (evicted.found() == 0) checked(::syncfs(opened.get()), "flush", query.target());
    evicted.set_found(evicted.found() + 1);
  };
  for (const std::string& name : query.scratches()) {
    const Scratch scratch(place.get(), query.target(), name, context);
    if (!scratch.exists()) continue;
    const Descriptor opened = scratch.open();
    flush_once(opened);
    drop_own_entries(opened.get(), scratch.path(), query.listings_only(), context);
  }
  for (const std::string& name : query.paths()) {
    const std::string path = query.target() + (name.empty() ? "" : "/" + name);
    try {
      const Descriptor opened = context.permissions().open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
      flush_once(opened);
      drop_pages(opened.get(), path);
    } catch (const Error& error) {
      if (error.error_number() != ENOENT) throw;
    }
    context.show_life();
  }
  if (query.drop_caches()) drop_system_caches();
  return evicted;
}

}  // namespace lockstep
