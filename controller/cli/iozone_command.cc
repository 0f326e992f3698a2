#include "controller/cli/iozone_command.h"

#include "controller/frontends/iozone/run.h"

namespace lockstep {

Command iozone_command() {
  return {
      .name = "iozone",
      .summary = "IOzone's command line and output, on one host or many",
      .arguments = "FLAGS...",
      .examples = {"lockstep iozone -a -g 1g -R -b report.xls",
                   "lockstep iozone -i 0 -i 1 -s 4g -r 1m -e -f /mnt/data/test",
                   "lockstep iozone -t 2 -r 64 -s 1024 -+m clients"},
      .run = [](const Settings& given) { return iozone::run(given.arguments, given.command_line); },
      .takes_raw_words = true};
}

}  // namespace lockstep
