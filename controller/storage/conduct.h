#pragma once

#include <optional>
#include <string>

#include "controller/model/group.h"
#include "controller/model/options.h"
#include "proto/file_job.pb.h"

namespace lockstep {

// How a disk test's workers begin, queue, make their data and report, whichever files they have.

Options conduct_options();
// Throws bad_input.
void read_conduct(const Settings& point, pb::FileJob& job);

// "io_size" for the option "io-size".
std::string param_key(std::string option);
// Adds those of the options that are given, as they were written.
void add_given_params(Params& params, const Settings& point, const Options& options);

// Gives each of the figure's workers its own latency and log in that lane, if the job asked.
void add_worker_accounts(pb::Measurement& figure, const GroupRecord& record, const pb::FileJob& job,
                         const std::string& lane);

}  // namespace lockstep
