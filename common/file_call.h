#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

// What a recorded program did. docs/replay.md describes each.
enum class CallKind : uint8_t {
  kOpen,
  kClose,
  kRead,
  kWrite,
  kCopy,
  kFlush,
  kSync,
  kTruncate,
  kAllocate,
  kLock,
  kFstat,
  kFsetattr,
  kList,
  kStat,
  kMiss,
  kSetattr,
  kMkdir,
  kRmdir,
  kUnlink,
  kRename,
  kLink,
  kSymlink,
  // The rest touch no file.
  kAwait,
  kMark,
  kExit,
  kFile,
};

struct CallRow {
  std::string_view name;
  // Empty where it is not measured.
  std::string_view lane;
  // Its fields, in order. The subject is a handle (h), a path (p) or a thread (t); the object a
  // handle (H) or a path (P); and o, l and v are the offset, the length and the value.
  std::string_view fields;
};
// clang-format off
inline constexpr auto kCallRows = std::to_array<CallRow>({
    {"open", "open", "hPv"},       {"close", "close", "h"},      {"read", "read", "holv"},
    {"write", "write", "hol"},     {"copy", "copy", "hoHvl"},    {"flush", "flush", "hv"},
    {"sync", "flush", ""},         {"truncate", "resize", "hl"}, {"allocate", "resize", "holv"},
    {"lock", "lock", "holv"},      {"fstat", "stat", "hl"},      {"fsetattr", "setattr", "h"},
    {"list", "list", "hl"},        {"stat", "stat", "plv"},      {"miss", "stat", "p"},
    {"setattr", "setattr", "p"},   {"mkdir", "mkdir", "p"},      {"rmdir", "rmdir", "p"},
    {"unlink", "unlink", "p"},     {"rename", "rename", "pPv"},  {"link", "link", "pP"},
    {"symlink", "link", "p"},      {"await", "", "tv"},          {"mark", "", ""},
    {"exit", "", ""},              {"file", "", "pl"}});
// clang-format on

// The value of an open is a sum of these. Traces store them, so they never change.
namespace open_flag {
inline constexpr uint64_t kRead = 1;
inline constexpr uint64_t kWrite = 2;
inline constexpr uint64_t kCreate = 4;
inline constexpr uint64_t kExclusive = 8;
inline constexpr uint64_t kTruncate = 16;
inline constexpr uint64_t kAppend = 32;
inline constexpr uint64_t kDirect = 64;
inline constexpr uint64_t kDataSync = 128;
inline constexpr uint64_t kSync = 256;
inline constexpr uint64_t kDirectory = 512;
}  // namespace open_flag

// The value of a stat or a rename, and that of a lock.
enum class FileType : uint8_t { kUnknown, kFile, kDirectory };
enum class LockRequest : uint8_t { kUnlock, kShared, kExclusive, kTest };

struct FileCall {
  CallKind kind = CallKind::kMark;
  uint64_t subject = 0;
  uint64_t object = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
  uint64_t value = 0;
  // In a trace, when it began. In a script, how long to wait before it.
  uint64_t at_ns = 0;
  uint64_t took_ns = 0;

  const CallRow& row() const { return kCallRows.at(static_cast<size_t>(kind)); }
  bool touches_files() const { return kind < CallKind::kAwait; }
  bool has(uint64_t flag) const { return (value & flag) != 0; }
  static constexpr uint64_t FileCall::* field(char letter) {
    switch (letter) {
      case 'H':
      case 'P':
        return &FileCall::object;
      case 'o':
        return &FileCall::offset;
      case 'l':
        return &FileCall::length;
      case 'v':
        return &FileCall::value;
      default:
        return &FileCall::subject;
    }
  }
};

// The compact form in which a script holds calls.
void append_call(const FileCall& call, std::string& block);
// Takes the first call off the block. Throws bad_input if it is malformed.
FileCall take_call(std::string_view& block);

}  // namespace lockstep
