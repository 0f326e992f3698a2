#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "proto/shape.pb.h"

namespace lockstep {

// With or without a percent sign.
std::optional<double> positive_weight(std::string_view text);

// The parsers throw bad_input with the accepted forms.

// Whether a size option's value is a mix, and not one number.
bool is_size_mix(std::string_view text);
// "4k:70+64k:30". A plain size gives a mix of one.
std::vector<pb::WeightedSize> parse_size_mix(std::string_view text);
uint64_t largest_size(const std::vector<pb::WeightedSize>& mix);
double mean_size(const std::vector<pb::WeightedSize>& mix);

// "zipf:1.2"; "hot:20:80", where the first 20% take 80% of the choices; "zones:5:50:95:50", with
// such a pair for each stretch; or "uniform".
pb::Skew parse_skew(std::string_view text);

}  // namespace lockstep
