#pragma once

#include <string>

#include "controller/model/group.h"

namespace lockstep {

// Gives a rate its limit from the hosts' signals. Any figure gets `cpu-quota` where that is
// deserved.
void name_limit(pb::Measurement& figure, const GroupRecord& record);
// Puts another cause in the place of the one that was named. The path and the trials stay.
void rename_limit(pb::Measurement& figure, const std::string& code, const std::string& text,
                  const std::string& remedy);
// For a figure that has `offered`.
void name_offer_as_limit(pb::Measurement& figure);

// "Limited by concurrency: 1 request … gives 3 MiB/s. Try --depth 32." Empty for no limit.
std::string limit_in_words(const pb::Limit& limit, bool with_remedy = true);
// "the server's disks".
std::string limit_name(const std::string& code);

}  // namespace lockstep
