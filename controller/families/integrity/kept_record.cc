#include "controller/families/integrity/kept_record.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>
#include <openssl/sha.h>
#include <filesystem>

#include "common/error.h"
#include "common/files.h"
#include "common/limits.h"
#include "common/units.h"
#include "controller/store/history.h"
#include "controller/store/json.h"

namespace lockstep {

std::string kept_record_path(const std::string& target, const std::string& name) {
  const std::string both = target + '\0' + name;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(both.data()), both.size(), digest.data());
  return own_history().directory() / "integrity" /
         (absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), 8}) + ".json");
}

void save_kept_record(const std::string& path, const pb::DurabilityRecord& record) {
  own_history().make();
  std::error_code shown_by_the_write;
  std::filesystem::create_directory(std::filesystem::path(path).parent_path(), shown_by_the_write);
  // The old record must stay until the new one is whole on the disk.
  const std::string draft = path + ".new";
  replace_file(draft, message_json(record));
  flush_to_disk(draft);
  checked(::rename(draft.c_str(), path.c_str()), "replace", path);
  flush_to_disk(path);
}

void forget_kept_record(const std::string& target, const std::string& name) {
  std::error_code usually_absent;
  std::filesystem::remove(kept_record_path(target, name), usually_absent);
}

std::optional<pb::DurabilityRecord> load_kept_record(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return std::nullopt;
  pb::DurabilityRecord record;
  const bool is_read =
      google::protobuf::util::JsonStringToMessage(read_file(path, 256 * kMiB), &record).ok();
  if (is_read && record.format() == 1 && record.block() > 0 && record.block() <= kMaxBlockBytes &&
      std::ranges::count(record.rings(), 0, &pb::DurabilityRecord::Ring::slots) == 0)
    return record;
  throw bad_input(
      fmt::format("{} is not a record that this version can read; remove it to begin anew", path));
}

}  // namespace lockstep
