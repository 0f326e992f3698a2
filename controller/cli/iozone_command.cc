#include "controller/cli/iozone_command.h"

#include "controller/frontends/iozone/run.h"

namespace lockstep {

Command iozone_command() {
  return {
      .name = "iozone",
      .summary = "IOzone's command line and output; 'lockstep iozone -h' lists the flags",
      .arguments = "FLAGS...",
      .examples = {"lockstep iozone -a -g 1g", "lockstep iozone -t 2 -r 64 -s 1024 -+m clients"},
      .run = [](const Settings& given) { return iozone::run(given.arguments, given.command_line); },
      .takes_raw_words = true};
}

}  // namespace lockstep
