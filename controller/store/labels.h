#pragma once

#include <map>
#include <string>
#include <string_view>

#include "controller/model/options.h"

namespace lockstep {

using Labels = std::map<std::string, std::string>;

// The runs of a schedule that fills idle time have this label. One of them follows every other run,
// so "last" and "last~N" do not count them.
inline constexpr const char* kStandingLabel = "schedule.standing";

// --label, which may be given several times.
Option label_option(const std::string& group, const std::string& help);
// "a=1,b=2". A comma that no NAME= follows is a part of the value. Throws bad_input.
Labels parse_labels(std::string_view text);
void check_labels(const Labels& labels);
// "a=1, b=2".
std::string describe_labels(const Labels& labels);

// Throws bad_input unless the name of a baseline, schedule or user is fit for a file and a URL.
void check_plain_name(std::string_view kind, const std::string& name);

}  // namespace lockstep
