#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace lockstep {

// The deepest place that a file figure's work is shown to have reached, from the least shown up.
enum class Source : uint8_t { kMemory, kUnproven, kServer, kServerDisk, kDevice };

inline constexpr std::array<const char*, 5> kSourceNames = {"memory", "unproven", "server",
                                                            "server-disk", "device"};

inline const char* name_of(Source source) { return kSourceNames.at(static_cast<size_t>(source)); }

inline std::optional<Source> source_named(std::string_view name) {
  for (size_t i = 0; i < kSourceNames.size(); ++i) {
    if (name == kSourceNames.at(i)) return static_cast<Source>(i);
  }
  return std::nullopt;
}

// A figure is proven to be the storage's where a cache had at most this share of it.
inline constexpr double kMostCachedShare = 0.1;

// The findings which say that a figure is a cache's, and so may pass no check or comparison.
inline bool blames_a_cache(std::string_view code) {
  return code == "cached" || code == "unflushed" || code == "server-cached";
}

}  // namespace lockstep
