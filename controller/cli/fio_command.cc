#include "controller/cli/fio_command.h"

#include "controller/frontends/fio/run.h"

namespace lockstep {

Command fio_command() {
  return {
      .name = "fio",
      .summary = "fio's job files, command line and output, on one host or many",
      .arguments = "FLAGS... JOB...",
      .examples = {"lockstep fio job.fio --hosts 'node[01-64]' --launch ssh --push",
                   "lockstep fio --name=iops --directory=/mnt/data --size=1g --rw=randread"},
      .run = [](const Settings& given) { return fio::run(given.arguments, given.command_line); },
      .takes_raw_words = true};
}

}  // namespace lockstep
