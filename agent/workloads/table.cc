#include "agent/workloads/table.h"

#include <fmt/format.h>

#include "agent/targets/mounted/named_queries.h"
#include "agent/targets/mounted/overwrite.h"
#include "agent/targets/s3/s3_queries.h"
#include "agent/targets/target_queries.h"
#include "agent/workloads/disk/disk_workload.h"
#include "agent/workloads/files/tree_workload.h"
#include "agent/workloads/gpu/gpu_workload.h"
#include "agent/workloads/integrity/integrity_workload.h"
#include "agent/workloads/kernel_workload.h"
#include "agent/workloads/meta/meta_workload.h"
#include "agent/workloads/net/net_workload.h"
#include "agent/workloads/replay/replay_workload.h"
#include "agent/workloads/xor/xor_workload.h"

namespace lockstep {
namespace {

const Handlers& all_handlers() {
  static const Handlers kAll = [] {
    Handlers all;
    for (const Handlers& family : {
             target_handlers(),
             named_file_handlers(),
             overwrite_handlers(),
             s3_handlers(),
             disk_handlers(),
             tree_handlers(),
             gpu_handlers(),
             integrity_handlers(),
             kernel_handlers(),
             meta_handlers(),
             net_handlers(),
             replay_handlers(),
             xor_handlers(),
         }) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return kAll;
}

template <typename Function>
const Function& find_handler(const Any& request, Function Handler::* role) {
  for (const Handler& handler : all_handlers()) {
    if (handler.type == type_name(request) && handler.*role) return handler.*role;
  }
  throw bad_input(fmt::format("the agent does not know {}", type_name(request).substr(0, 80)));
}

}  // namespace

std::unique_ptr<Workload> make_workload(const Any& job, RunContext& context) {
  return find_handler(job, &Handler::make_workload)(job, context);
}

Any answer_query(const Any& query, RunContext& context) {
  return find_handler(query, &Handler::answer)(query, context);
}

}  // namespace lockstep
