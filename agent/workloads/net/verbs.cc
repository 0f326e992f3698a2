#include "agent/workloads/net/verbs.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <system_error>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {
namespace {

Verbs load_verbs() {
  const char* given = std::getenv("LOCKSTEP_IBVERBS");
  const std::string file = given != nullptr ? given : "libibverbs.so.1";
  // It stays loaded, since its drivers cannot be unloaded.
  void* library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  const auto find = [&]<typename Function>(Function*& function, const char* symbol) {
    function = library == nullptr ? nullptr : reinterpret_cast<Function*>(::dlsym(library, symbol));
    if (function != nullptr) return;
    throw bad_input(fmt::format(
        "RDMA needs {}, which this host lacks; install rdma-core (Debian's ibverbs-providers)",
        printable(file)));
  };
  Verbs all{};
  find(all.get_device_list, "ibv_get_device_list");
  find(all.free_device_list, "ibv_free_device_list");
  find(all.open_device, "ibv_open_device");
  find(all.close_device, "ibv_close_device");
  find(all.query_device, "ibv_query_device");
  find(all.query_port, "ibv_query_port");
  find(all.query_gid, "ibv_query_gid");
  find(all.alloc_pd, "ibv_alloc_pd");
  find(all.dealloc_pd, "ibv_dealloc_pd");
  find(all.reg_mr, "ibv_reg_mr");
  all.reg_mr_iova2 =
      reinterpret_cast<decltype(all.reg_mr_iova2)>(::dlsym(library, "ibv_reg_mr_iova2"));
  find(all.dereg_mr, "ibv_dereg_mr");
  find(all.create_comp_channel, "ibv_create_comp_channel");
  find(all.destroy_comp_channel, "ibv_destroy_comp_channel");
  find(all.create_cq, "ibv_create_cq");
  find(all.destroy_cq, "ibv_destroy_cq");
  find(all.get_cq_event, "ibv_get_cq_event");
  find(all.ack_cq_events, "ibv_ack_cq_events");
  find(all.create_qp, "ibv_create_qp");
  find(all.modify_qp, "ibv_modify_qp");
  find(all.destroy_qp, "ibv_destroy_qp");
  find(all.wc_status_str, "ibv_wc_status_str");
  return all;
}

}  // namespace

const Verbs& verbs() {
  static const Verbs kVerbs = load_verbs();
  return kVerbs;
}

VerbsHandle<ibv_context> open_rdma_device(const std::string& name) {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> devices(
      verbs().get_device_list(&count), verbs().free_device_list);
  for (int i = 0; devices && i < count; ++i) {
    ibv_device* device = devices.get()[i];
    if (name != device->name) continue;
    if (device->transport_type != IBV_TRANSPORT_IB) {
      throw bad_input(fmt::format("{} is neither InfiniBand nor RoCE; choose another --rdma-device",
                                  printable(name)));
    }
    VerbsHandle<ibv_context> context(verbs().open_device(device), verbs().close_device);
    if (context) return context;
    throw bad_input(fmt::format("cannot open {}: {}; let the agent use /dev/infiniband",
                                printable(name), std::generic_category().message(errno)));
  }
  throw bad_input(
      fmt::format("libibverbs cannot use {}; install its driver (Debian's ibverbs-providers), load "
                  "ib_uverbs, and let the agent use /dev/infiniband",
                  printable(name)));
}

}  // namespace lockstep
