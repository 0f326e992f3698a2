#pragma once

#include "controller/storage/source.h"

namespace lockstep {

// FileWork::second_look for a group of disk jobs: its reads again, on the start of each file.
SecondLook look_again_at_files(Session& session, const Group& group, const pb::Measurement& figure,
                               const TargetSurvey& targets);

}  // namespace lockstep
