// Takes the place of libibverbs, with adapters that complete every operation and move no data. It
// writes what it is asked for to VERBS_LOG. The adapter mlx5_9 reaches nobody.

#include <infiniband/verbs.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <string>

// The header has macros of these names.
#undef ibv_query_port
#undef ibv_reg_mr

namespace {

struct Queue : ibv_cq {
  std::deque<ibv_wc> done;
};

void record(const std::string& name, uint64_t value) {
  std::ofstream(std::getenv("VERBS_LOG"), std::ios::app)
      << name + "=" + std::to_string(value) + "\n";
}

int post(ibv_qp* pair, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  const bool is_isolated = std::strcmp(pair->context->device->name, "mlx5_9") == 0;
  for (; request != nullptr; request = request->next) {
    if ((request->send_flags & IBV_SEND_INLINE) != 0 && request->sg_list->length > pair->handle)
      return EINVAL;
    if ((request->send_flags & IBV_SEND_SIGNALED) == 0) continue;
    ibv_wc& completion = static_cast<Queue*>(pair->send_cq)->done.emplace_back();
    completion.wr_id = request->wr_id;
    completion.status = is_isolated ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS;
  }
  return 0;
}

int take(ibv_cq* queue, int /*most*/, ibv_wc* completions) {
  auto& done = static_cast<Queue*>(queue)->done;
  if (done.empty()) return 0;
  *completions = done.front();
  done.pop_front();
  return 1;
}

}  // namespace

// NOLINTBEGIN(readability-*, cppcoreguidelines-owning-memory): these are the library's names, and
// nothing is freed.
extern "C" {

ibv_device** ibv_get_device_list(int* count) {
  static std::array<ibv_device, 2> devices = {
      {{.transport_type = IBV_TRANSPORT_IB, .name = "mlx5_0"},
       {.transport_type = IBV_TRANSPORT_IB, .name = "mlx5_9"}}};
  static std::array<ibv_device*, 2> list = {devices.data(), &devices[1]};
  *count = list.size();
  return list.data();
}

ibv_context* ibv_open_device(ibv_device* device) {
  auto* context = new ibv_context{.device = device};
  context->ops.post_send = post;
  context->ops.poll_cq = take;
  context->ops.req_notify_cq = [](ibv_cq*, int) { return 0; };
  return context;
}

int ibv_query_device(ibv_context*, ibv_device_attr* device) {
  device->max_qp = device->max_qp_wr = device->max_cqe = 1 << 16;
  return 0;
}

int ibv_query_port(ibv_context*, uint8_t, _compat_ibv_port_attr* older) {
  auto* port = reinterpret_cast<ibv_port_attr*>(older);
  port->active_mtu = IBV_MTU_4096;
  port->max_msg_sz = 1 << 30;
  port->flags = std::getenv("NEEDS_GRH") != nullptr ? IBV_QPF_GRH_REQUIRED : 0;
  return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd*, void*, size_t, uint64_t, unsigned access) {
  record("relaxed", (access & IBV_ACCESS_RELAXED_ORDERING) != 0 ? 1 : 0);
  return new ibv_mr{};
}

ibv_mr* ibv_reg_mr(ibv_pd* domain, void* memory, size_t bytes, int access) {
  return ibv_reg_mr_iova2(domain, memory, bytes, 0, access & ~IBV_ACCESS_OPTIONAL_RANGE);
}

// The handle holds what it may inline, which is as little as some adapters take.
ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* shape) {
  errno = EINVAL;
  if (shape->cap.max_inline_data > 32) return nullptr;
  return new ibv_qp{
      .context = domain->context, .send_cq = shape->send_cq, .handle = shape->cap.max_inline_data};
}

int ibv_modify_qp(ibv_qp*, ibv_qp_attr* state, int) {
  if (state->qp_state == IBV_QPS_INIT) record("pkey_index", state->pkey_index);
  if (state->qp_state != IBV_QPS_RTR) return 0;
  record("global", state->ah_attr.is_global);
  record("service_level", state->ah_attr.sl);
  record("traffic_class", state->ah_attr.grh.traffic_class);
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{.context = context}; }
ibv_comp_channel* ibv_create_comp_channel(ibv_context*) {
  return new ibv_comp_channel{.fd = eventfd(0, 0)};
}
ibv_cq* ibv_create_cq(ibv_context* context, int, void*, ibv_comp_channel*, int) {
  return new Queue{{.context = context}};
}
const char* ibv_wc_status_str(ibv_wc_status) { return "planted"; }
int ibv_query_gid(ibv_context*, uint8_t, int, ibv_gid*) { return 0; }
int ibv_get_cq_event(ibv_comp_channel*, ibv_cq**, void**) { return 0; }
void ibv_ack_cq_events(ibv_cq*, unsigned) {}
void ibv_free_device_list(ibv_device**) {}
int ibv_close_device(ibv_context*) { return 0; }
int ibv_dealloc_pd(ibv_pd*) { return 0; }
int ibv_dereg_mr(ibv_mr*) { return 0; }
int ibv_destroy_comp_channel(ibv_comp_channel*) { return 0; }
int ibv_destroy_cq(ibv_cq*) { return 0; }
int ibv_destroy_qp(ibv_qp*) { return 0; }
}
// NOLINTEND(readability-*, cppcoreguidelines-owning-memory)
