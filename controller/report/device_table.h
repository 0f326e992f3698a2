#pragma once

#include <string>
#include <vector>

#include "proto/result.pb.h"

namespace lockstep {

inline constexpr size_t kDeviceNamingColumns = 3;

// Each device's figure in each test that has some, under a row of headings; nothing if no test
// has. The first columns say which device it is. Of a sweep, only the last point is shown.
std::vector<std::vector<std::string>> device_rows(const pb::Result& result);
// Those rows as a titled table, or for a large fleet the range of each model.
std::string render_devices(const pb::Result& result);

}  // namespace lockstep
