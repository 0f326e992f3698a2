#include "controller/frontends/fio/fio_words.h"

#include <absl/strings/str_replace.h>
#include "controller/analysis/finding_words.h"

namespace lockstep::fio {

std::string in_fio_words(const std::string& message) {
  // Where two begin at the same place, the longer is taken.
  const std::string spaced =
      absl::StrReplaceAll(" " + message, {{" drop --no-flush", " add end_fsync=1 or direct=1"},
                                          {" drop --direct", " set direct=0"},
                                          {" --direct", " direct=1"},
                                          {" --directory", " --directory"},
                                          {" --block", " bs"},
                                          {" --write-block", " bs"},
                                          {" --align", " blockalign"},
                                          {" --size", " size"},
                                          {" --io-size", " io_size"},
                                          {" --duration", " runtime"},
                                          {" --depth", " iodepth"},
                                          {" --threads", " numjobs"},
                                          {" --files-per-worker", " nrfiles"},
                                          {" --zone-size", " zonesize"},
                                          {" --engine ", " ioengine="},
                                          {" --engine uring", " ioengine=io_uring"},
                                          {" --verify", " verify"},
                                          {" --empty-each-loop", " unlink_each_loop"},
                                          {" --cpus", " cpus_allowed"},
                                          {" --cpu-set", " cpus_allowed"},
                                          {" --numa-nodes", " numa_cpu_nodes"}});
  return spaced.substr(1);
}

void put_in_fio_words(pb::Result& result) {
  for (pb::RunError& error : *result.mutable_errors())
    error.set_message(in_fio_words(error.message()));
  for (pb::Measurement& figure : *result.mutable_results()) {
    for (std::string& note : *figure.mutable_notes()) note = in_fio_words(note);
    for (pb::Finding& finding : *figure.mutable_findings()) {
      if (const auto words = word_finding(finding, figure, in_fio_words))
        finding.set_message(*words);
    }
  }
}

}  // namespace lockstep::fio
