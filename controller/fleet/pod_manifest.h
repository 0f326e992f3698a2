#pragma once

#include <string>
#include <string_view>

#include "controller/fleet/fleet.h"

namespace lockstep {

// Its value tells one run's pods from another's.
inline constexpr std::string_view kRunLabel = "lockstep-run";

// A YAML document for an agent's pod, which passes the "restricted" Pod Security level. Throws
// bad_input for a name that Kubernetes would refuse.
std::string pod_manifest(const KubernetesSpec& spec, const std::string& name,
                         const std::string& run, const std::string& node);

}  // namespace lockstep
