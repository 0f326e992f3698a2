#pragma once

#include <memory>
#include <string>

#include "controller/model/options.h"
#include "controller/store/archive.h"

namespace lockstep {

// The service's runs with --server, or else this user's history, indexed up to now.
std::unique_ptr<Archive> open_archive(const Settings& settings);

// The result that a user means by a word: a file, or else a kept run.
struct NamedResult {
  pb::Result result;
  // Empty for a service's run.
  std::string path;
  bool is_kept_run = false;
};
NamedResult read_named_result(const Settings& settings, const std::string& name);

}  // namespace lockstep
