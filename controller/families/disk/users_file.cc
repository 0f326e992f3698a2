#include <fmt/format.h>

#include "controller/families/disk/disk_set.h"
#include "controller/storage/overwrite.h"

namespace lockstep {
namespace {

bool only_reads(const Settings& settings) {
  return std::ranges::none_of(settings.values("tests"),
                              [](const std::string& name) { return disk_test(name).writes(); });
}

}  // namespace

// Workers take equal parts of a user's file, all of it unless a size was given.
void DiskSet::fit_to_foreign_file() {
  const std::string& first = setup().clients[0].target;
  if (settings().has("keep") || settings().meets("tests=copy,cachesize")) {
    throw bad_input(first +
                    " is not a directory, and --keep, copy and cachesize make files of their own; "
                    "give a directory");
  }
  for (const Client& client : setup().clients) {
    if (only_reads(settings()) || may_overwrite(settings(), client.target)) continue;
    throw bad_input(fmt::format(
        "{} is not a directory, and Lockstep never writes to a user's file or device unasked; give "
        "a directory or --tests read, or let its data be destroyed with --overwrite {}",
        client.target, shell_quote(client.target)));
  }
  if (job_.data().verify() && !disk_test(settings().text("tests")).creates) {
    throw bad_input(first +
                    " is not a directory, and --verify knows only what this run has written there; "
                    "drop it, or begin with the write test");
  }
  if (files_per_worker(job_) > 1)
    throw bad_input(first + " is one file; give a directory, or drop --files-per-worker");
  const uint64_t file_bytes = survey().foreign_bytes.value_or(0);
  const uint64_t part = file_bytes / setup().workers();
  if (asked_bytes(job_, setup()) == 0) {
    const bool aligns = setup().workers() > 1 && part >= job_.source().block();
    resize(job_, setup(), aligns ? part - (part % job_.source().block()) : part);
  }
  if (worker_bytes(job_) > part || worker_bytes(job_) < job_.source().block()) {
    throw bad_input(fmt::format(
        "{} holds {}, too little for {} at this size and block; lower them or give a larger file",
        first, format_bytes(static_cast<double>(file_bytes)),
        counted(setup().workers(), "worker")));
  }
}

void DiskSet::check_overwritten() const {
  HostTargets overwritten = survey().targets;
  std::erase_if(overwritten,
                [&](const auto& host) { return !may_overwrite(settings(), host.second); });
  if (!only_reads(settings()) && uses_files()) check_overwrite(session(), overwritten);
}

}  // namespace lockstep
