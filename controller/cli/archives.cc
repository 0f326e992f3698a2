#include "controller/cli/archives.h"

#include <filesystem>

#include "common/console.h"
#include "common/error.h"
#include "common/text.h"
#include "controller/remote/client.h"
#include "controller/store/read_result.h"
#include "controller/store/store.h"

namespace lockstep {
namespace {

std::unique_ptr<Store> indexed_history(Store::Index index) {
  auto store = std::make_unique<Store>(own_history(), index);
  store->take_in();
  return store;
}

}  // namespace

std::unique_ptr<Archive> open_archive(const Settings& settings) {
  if (settings.has("server")) return std::make_unique<ServiceClient>(settings);
  if (own_history().files().empty()) return indexed_history(Store::Index::kInMemory);
  try {
    return indexed_history(Store::Index::kOwn);
  } catch (const Error& error) {
    print_err("lockstep: reading every result instead of the index: " + printable(error.what()) +
              "\n");
    return indexed_history(Store::Index::kInMemory);
  }
}

NamedResult read_named_result(const Settings& settings, const std::string& name) {
  std::error_code ignored;
  const bool is_file =
      name.find('/') != std::string::npos || std::filesystem::is_regular_file(name, ignored);
  if (settings.has("server") && !is_file) {
    return {.result = ServiceClient(settings).get(name), .is_kept_run = true};
  }
  const std::string path = find_result(name);
  return {.result = read_result(path), .path = path, .is_kept_run = path != name};
}

}  // namespace lockstep
