#include "controller/cli/record_command.h"

#include "controller/frontends/record/record.h"

namespace lockstep {

Command record_command() {
  return {
      .name = "record",
      .summary = "Run a program, and keep its file operations to replay",
      .arguments = "-- COMMAND...",
      .least_arguments = 1,
      .most_arguments = SIZE_MAX,
      .options = record_options(),
      .examples = {"lockstep record --under /data --output job.trace -- tar -C /data -xf linux.tar",
                   "lockstep record --output build.trace --redact -- make -j8"},
      .run = record};
}

}  // namespace lockstep
