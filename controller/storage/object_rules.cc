#include "controller/storage/object_rules.h"

#include <fmt/format.h>

#include "common/aws_settings.h"

namespace lockstep {

void send_object_keys(Session& session, const HostTargets& targets) {
  std::vector<Assignment> queries;
  std::optional<pb::ObjectKeys> keys;
  for (const auto& [host, target] : targets) {
    if (!kind_of(target).holds_objects) continue;
    if (!keys) keys = read_object_keys();
    pb::ObjectKeys only_authorities;
    only_authorities.set_authorities(keys->authorities());
    queries.push_back({host, pack(session.hosts()[host].is_overheard ? only_authorities : *keys)});
  }
  if (!queries.empty()) session.ask("inspecting the target", queries);
}

void refuse_on_objects(const std::string& family, const Settings& settings) {
  if (family != "disk" && family != "files")
    throw bad_input(fmt::format(
        "'lockstep {}' needs a file system; for objects, use 'lockstep files' or 'lockstep disk'",
        family));
  constexpr auto kMeaningless = std::to_array<std::pair<const char*, const char*>>(
      {{"tests=rewrite tests=randwrite tests=recrewrite tests=mixed tests=copy shared-file ramp",
        "an object is written once, from its start to its end, by one writer"},
       {"no-flush sync dsync fsync fsync-every fdatasync-every",
        "every write is stable when it is answered"},
       {"direct drop-caches advise", "the agent's own client has no cache"}});
  for (const auto& [conditions, reason] : kMeaningless) {
    for (const std::string& condition : split_words(conditions)) {
      if (!settings.meets(condition)) continue;
      throw bad_input(fmt::format("--{} has no meaning on S3, where {}; drop it",
                                  join(split(condition, '='), " "), reason));
    }
  }
}

void require_sound_parts(uint64_t object_bytes, uint64_t part_bytes) {
  if (object_bytes <= part_bytes) return;
  if (part_bytes < kLeastPartBytes) {
    throw bad_input(fmt::format(
        "a part of {} is too small, since S3 takes none under 5 MiB; give --block 5m or more, or "
        "leave write out of --tests",
        format_bytes(static_cast<double>(part_bytes))));
  }
  if (object_bytes > kMostParts * part_bytes)
    throw bad_input(fmt::format("an object has at most {} parts; give --block {}m or more",
                                kMostParts, 1 + (object_bytes / kMostParts / kMiB)));
}

}  // namespace lockstep
