#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lockstep::iozone {

// A size in KiB: a bare number is KiB already. A spelling that IOzone would misread adds a warning.
uint64_t parse_kib(const std::string& text, std::vector<std::string>& warnings);
uint64_t parse_between(const std::string& text, uint64_t least, uint64_t most);
// Whether the word is only a size's unit, as in "-s 4 GB".
bool is_size_unit(const std::string& word);

}  // namespace lockstep::iozone
