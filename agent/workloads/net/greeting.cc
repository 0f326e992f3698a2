#include "agent/workloads/net/greeting.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <cstring>

namespace lockstep {
namespace {

constexpr std::string_view kGreetingMark = "LOCKSTP1";
constexpr size_t kProofBytes = kTokenBytes / 2;
constexpr size_t kProofAt = kGreetingMark.size();
constexpr size_t kNumbersAt = kProofAt + kProofBytes;

std::string_view proof_of(Greeting::Kind kind, std::string_view token) {
  return token.substr(kind == Greeting::Kind::kCall ? 0 : kProofBytes, kProofBytes);
}

}  // namespace

GreetingBytes write_greeting(const Greeting& greeting, std::string_view token) {
  GreetingBytes bytes{};
  std::ranges::copy(kGreetingMark, bytes.begin());
  std::ranges::copy(proof_of(greeting.kind, token), bytes.begin() + kProofAt);
  const std::array<uint32_t, 2> numbers{htonl(greeting.host), htonl(greeting.flow)};
  std::memcpy(&bytes[kNumbersAt], numbers.data(), sizeof numbers);
  return bytes;
}

std::optional<Greeting> parse_greeting(std::string_view bytes, std::string_view token) {
  if (token.size() != kTokenBytes || !looks_like_greeting(bytes)) return std::nullopt;
  std::array<uint32_t, 2> numbers{};
  std::memcpy(numbers.data(), &bytes[kNumbersAt], sizeof numbers);
  for (const Greeting::Kind kind : {Greeting::Kind::kCall, Greeting::Kind::kAnswer}) {
    if (CRYPTO_memcmp(&bytes[kProofAt], proof_of(kind, token).data(), kProofBytes) == 0) {
      return Greeting{kind, ntohl(numbers[0]), ntohl(numbers[1])};
    }
  }
  return std::nullopt;
}

bool looks_like_greeting(std::string_view bytes) {
  return bytes.size() == kGreetingBytes && bytes.starts_with(kGreetingMark);
}

}  // namespace lockstep
