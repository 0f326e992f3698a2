#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// What to write in place of an option that is not among `known`: ours for a word of fio's or
// iperf3's, or else the nearest spelling. Names have no dashes in front, but the answer may have a
// value: "protocol udp".
std::optional<std::string> option_meant_by(std::string_view word,
                                           const std::vector<std::string>& known);

// Our name for a choice that others spell differently, such as io_uring; otherwise the word itself.
std::string our_word_for_choice(const std::string& word);

}  // namespace lockstep
