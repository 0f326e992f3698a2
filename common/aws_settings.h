#pragma once

#include <string>

#include "common/target.h"
#include "proto/objects.pb.h"

namespace lockstep {

// Both read the AWS_* variables, and then the profile in AWS's two files. Neither asks any server.

// Gives a bucket's URL the endpoint, region and addressing that it lacks.
void add_aws_defaults(Target& url);
// The keys are empty where there are none. Throws bad_input where they are half there.
pb::ObjectKeys read_object_keys();

}  // namespace lockstep
