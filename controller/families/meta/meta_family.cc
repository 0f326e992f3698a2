#include "controller/families/meta/meta_family.h"
#include "controller/families/meta/entry_set.h"
#include "controller/model/common_options.h"
#include "controller/storage/storage_options.h"
#include "controller/storage/storage_plan.h"

namespace lockstep {
namespace {

Options meta_options() {
  using Param = Option::Param;
  return grouped("Work",
                 {tests_option(meta_test_names(), join(meta_test_names(), ",")), clients_option(),
                  threads_option("1"),
                  Option::count("files", "Files, or directories, for each worker", kMaxMetaEntries)
                      .by_default("10000")
                      .swept(),
                  Option::size("size", "Bytes in each file", kMaxMetaContentBytes, 0)
                      .by_default("0")
                      .swept()
                      .as_param(Param::kAlways),
                  Option::choice("directory", "A directory for each worker, or one for all",
                                 {"private", "shared"})
                      .by_default("private")
                      .swept()
                      .as_param(Param::kAlways)}) +
         storage_options(false);
}

}  // namespace

Family meta_family() {
  return {.name = "meta",
          .summary = "File metadata rates: create, stat, list, rename, unlink and more",
          .examples = {"lockstep meta /mnt/data --local 4",
                       "lockstep meta /mnt/data --threads 1..8 --directory private,shared",
                       "lockstep meta /mnt/data --tests create,open --size 4k --files 1000"},
          .options = meta_options(),
          .usual_options =
              "tests files size threads directory duration drop-caches saturate latency-limit",
          .least_targets = 1,
          .most_targets = 64,
          .make_plan = plan_for_sets<EntrySet>};
}

}  // namespace lockstep
