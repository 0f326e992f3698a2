#pragma once

#include <string>

#include "controller/service/service.h"

namespace lockstep {

// The service's state, and the latest of each figure, in Prometheus's text format.
std::string render_metrics(Service service);

}  // namespace lockstep
