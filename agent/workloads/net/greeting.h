#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace lockstep {

inline constexpr size_t kTokenBytes = 32;
// A call and its answer are equally long, so a data port cannot amplify traffic.
inline constexpr size_t kGreetingBytes = 32;
// The flow of a connection that is only opened and closed, or of a single datagram.
inline constexpr uint32_t kProbeFlow = 0;
// Such a datagram is a call, a stamp and any padding. Its answer returns the stamp.
inline constexpr size_t kProbeBytes = kGreetingBytes + sizeof(uint64_t);

// The first bytes each way on every flow: a mark, half of the run's token, the host, the flow.
struct Greeting {
  enum class Kind : uint8_t { kCall, kAnswer };

  Kind kind = Kind::kCall;
  // The agent that is called.
  uint32_t host = 0;
  uint32_t flow = 0;

  Greeting answer() const { return {Kind::kAnswer, host, flow}; }
  bool operator==(const Greeting&) const = default;
};

using GreetingBytes = std::array<char, kGreetingBytes>;

// The token must be kTokenBytes long.
GreetingBytes write_greeting(const Greeting& greeting, std::string_view token);
// Nothing, unless the bytes are exactly one greeting that was made with this token.
std::optional<Greeting> parse_greeting(std::string_view bytes, std::string_view token);
// Tells a late copy of a greeting from test data.
bool looks_like_greeting(std::string_view bytes);

}  // namespace lockstep
