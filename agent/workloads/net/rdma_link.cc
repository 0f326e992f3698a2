#include "agent/workloads/net/rdma_link.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "agent/probes/rdma_devices.h"
#include "agent/workloads/net/sockets.h"
#include "common/random.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

using Rdma = pb::NetJob::Rdma;

// A message in the request itself saves the adapter a fetch. Some take fewer bytes than this.
constexpr size_t kMostInlineBytes = 64;
constexpr size_t kLargestRdmaPacket = 4096;
// 4.096 µs * 2^17 is 0.54 s, and eight tries outlast an outage of 4 s.
constexpr uint8_t kAckTimeoutCode = 17;
constexpr uint8_t kMostRetries = 7;
// 0.64 ms.
constexpr uint8_t kNotReadyTimerCode = 12;
// A receiver keeps well ahead, since a send that finds no room waits for that timer.
constexpr int kReceivesForEachSend = 4;
constexpr int kRemoteAccess = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

rlim_t raise_memlock_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur;
}

// Queues and buffers are all pinned, and count against the same limit.
template <typename Object>
Object* granted(Object* object, std::string_view what) {
  if (object != nullptr) return object;
  const int error = errno;
  const rlim_t limit = raise_memlock_limit();
  if ((error == ENOMEM || error == EPERM) && limit != RLIM_INFINITY) {
    throw bad_input(
        fmt::format("cannot pin RDMA {}: the memlock limit is {}; raise it (ulimit -l unlimited, "
                    "LimitMEMLOCK=infinity), or lower --block or --streams",
                    what, format_bytes(static_cast<double>(limit))));
  }
  throw bad_input(fmt::format("cannot make RDMA {}: {}; lower --block, --depth or --queue-pairs",
                              what, std::generic_category().message(error)));
}

void succeed(int error, std::string_view operation) {
  if (error != 0) throw socket_error(operation, error > 0 ? error : errno);
}

}  // namespace

RdmaLink::RdmaLink(const Rdma& settings, size_t block, bool is_stream)
    : settings_(settings),
      block_(block),
      stride_(((block / 4096) + 1) * 4096),
      memory_((2 * stride_) + kLargestRdmaPacket),
      context_(open_rdma_device(settings.port().device())) {
  raise_memlock_limit();
  ibv_device_attr device{};
  ibv_port_attr port{};
  ibv_gid gid{};
  const auto number = static_cast<uint8_t>(settings.port().number());
  succeed(verbs().query_device(context_.get(), &device), "query the RDMA device");
  succeed(verbs().query_port(context_.get(), number, &port), "query the RDMA port");
  succeed(verbs().query_gid(context_.get(), number, static_cast<int>(settings.port().gid_index()),
                            &gid),
          "read the RDMA port's GID");
  check_limits(device, port);

  const std::span<std::byte> bytes = memory_.bytes();
  domain_.reset(granted(verbs().alloc_pd(context_.get()), "queues"));
  const unsigned access = IBV_ACCESS_LOCAL_WRITE | kRemoteAccess;
  region_.reset(granted(is_stream && verbs().reg_mr_iova2 != nullptr
                            ? verbs().reg_mr_iova2(domain_.get(), bytes.data(), bytes.size(),
                                                   reinterpret_cast<uintptr_t>(bytes.data()),
                                                   access | IBV_ACCESS_RELAXED_ORDERING)
                            : verbs().reg_mr(domain_.get(), bytes.data(), bytes.size(), access),
                        "buffers"));
  channel_.reset(granted(verbs().create_comp_channel(context_.get()), "queues"));
  const auto entries =
      static_cast<int>(settings.queue_pairs() * (settings.depth() + receive_depth()));
  completions_.reset(
      granted(verbs().create_cq(context_.get(), entries, nullptr, channel_.get(), 0), "queues"));

  own_.set_first_packet(random_word() % (1U << 24));
  own_.set_lid(port.lid);
  own_.set_gid(gid.raw, sizeof gid.raw);
  own_.set_mtu(port.active_mtu);
  own_.set_reads_at_once(std::min({device.max_qp_rd_atom, device.max_qp_init_rd_atom, UINT8_MAX}));
  own_.set_address(reinterpret_cast<uintptr_t>(bytes.data()));
  own_.set_key(region_->rkey);
  own_.set_needs_global_route(!settings.port().infiniband() ||
                              (port.flags & IBV_QPF_GRH_REQUIRED) != 0);
  for (const uint32_t key : read_partition_keys(settings.port().device(), number))
    own_.add_partition_keys(key);
  is_inline_ = block <= kMostInlineBytes;
  for (size_t i = 0; i < settings.queue_pairs(); ++i) add_queue_pair();
}

size_t RdmaLink::receive_depth() const {
  return settings_.verb() == Rdma::SEND ? kReceivesForEachSend * size_t{settings_.depth()} : 1;
}

void RdmaLink::check_limits(const ibv_device_attr& device, const ibv_port_attr& port) const {
  const auto require = [&](const char* option, uint64_t asked, uint64_t most) {
    if (asked >= 1 && asked <= most) return;
    throw bad_input(fmt::format("{} {} is beyond {}; give 1 to {}", option, asked,
                                printable(settings_.port().device()), most));
  };
  require("--block", block_, port.max_msg_sz);
  const int receives = settings_.verb() == Rdma::SEND ? kReceivesForEachSend : 0;
  require(
      "--depth", settings_.depth(),
      std::min(device.max_qp_wr / std::max(receives, 1), (device.max_cqe - 1) / (receives + 1)));
  require(
      "--queue-pairs", settings_.queue_pairs(),
      std::min<uint64_t>(device.max_qp, device.max_cqe / (settings_.depth() + receive_depth())));
}

void RdmaLink::add_queue_pair() {
  ibv_qp_init_attr shape{};
  shape.send_cq = shape.recv_cq = completions_.get();
  shape.cap = {.max_send_wr = settings_.depth(),
               .max_recv_wr = static_cast<uint32_t>(receive_depth()),
               .max_send_sge = 1,
               .max_recv_sge = 1,
               .max_inline_data = static_cast<uint32_t>(is_inline_ ? block_ : 0)};
  shape.qp_type = IBV_QPT_RC;
  ibv_qp* made = verbs().create_qp(domain_.get(), &shape);
  if (made == nullptr && is_inline_) {
    shape.cap.max_inline_data = 0;
    made = verbs().create_qp(domain_.get(), &shape);
  }
  queue_pairs_.emplace_back(granted(made, "queues"), verbs().destroy_qp);
  // The driver has written what it granted.
  is_inline_ = is_inline_ && shape.cap.max_inline_data >= block_;
  own_.add_queue_pairs(made->qp_num);
}

// Two ports can talk in a partition that both are in, unless both are only limited members. Both
// ends come to the same one: the default partition if it will do, or else the lowest.
uint16_t RdmaLink::partition_index() const {
  constexpr uint32_t kFullMember = 0x8000;
  constexpr uint32_t kPartition = 0x7fff;
  if (own_.partition_keys().empty()) return 0;
  const uint32_t wanted = settings_.partition_key() & kPartition;
  std::map<std::pair<uint32_t, bool>, uint16_t> usable;
  for (uint16_t index = 0; const uint32_t own : own_.partition_keys()) {
    const uint32_t partition = own & kPartition;
    const auto suits = [&](uint32_t other) {
      return (other & kPartition) == partition && ((own | other) & kFullMember) != 0;
    };
    if (partition != 0 && (wanted == 0 || wanted == partition) &&
        std::ranges::any_of(peer_.partition_keys(), suits))
      usable.try_emplace({partition % kPartition, (own & kFullMember) == 0}, index);
    ++index;
  }
  if (!usable.empty()) return usable.begin()->second;
  throw failure(wanted == 0
                    ? "the two RDMA ports share no partition in which either is a full member"
                    : fmt::format("the two RDMA ports cannot talk in partition {:#06x}", wanted));
}

void RdmaLink::open_queue_pair(ibv_qp* queue_pair) {
  ibv_qp_attr state{};
  state.qp_state = IBV_QPS_INIT;
  state.port_num = settings_.port().number();
  state.qp_access_flags = kRemoteAccess;
  state.pkey_index = partition_index();
  succeed(verbs().modify_qp(queue_pair, &state,
                            IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
          "set up a queue pair");
}

void RdmaLink::connect(const pb::RdmaEndpoint& peer) {
  if (peer.queue_pairs_size() != own_.queue_pairs_size() || peer.gid().size() != sizeof(ibv_gid)) {
    throw failure("the peer's queue pairs do not match");
  }
  peer_ = peer;
  prepare_requests();
  for (size_t queue = 0; queue < queue_pairs_.size(); ++queue) {
    open_queue_pair(queue_pairs_[queue].get());
    for (size_t i = 0; settings_.verb() == Rdma::SEND && i < receive_depth(); ++i) {
      post_receive(queue);
    }
    connect_queue_pair(queue_pairs_[queue].get(), peer.queue_pairs(static_cast<int>(queue)));
  }
}

void RdmaLink::connect_queue_pair(ibv_qp* queue_pair, uint32_t peer_number) {
  ibv_qp_attr state{};
  state.qp_state = IBV_QPS_RTR;
  state.path_mtu = static_cast<ibv_mtu>(std::min(own_.mtu(), peer_.mtu()));
  state.dest_qp_num = peer_number;
  state.rq_psn = peer_.first_packet();
  state.max_dest_rd_atomic = std::min(own_.reads_at_once(), peer_.reads_at_once());
  state.min_rnr_timer = kNotReadyTimerCode;
  state.ah_attr.port_num = settings_.port().number();
  state.ah_attr.dlid = peer_.lid();
  state.ah_attr.sl = settings_.service_level();
  // The traffic class travels in that header too.
  if (own_.needs_global_route() || peer_.needs_global_route() || settings_.traffic_class() > 0) {
    state.ah_attr.grh.traffic_class = settings_.traffic_class();
    state.ah_attr.is_global = 1;
    std::memcpy(state.ah_attr.grh.dgid.raw, peer_.gid().data(), sizeof(ibv_gid));
    state.ah_attr.grh.sgid_index = settings_.port().gid_index();
    state.ah_attr.grh.hop_limit = 64;
  }
  succeed(verbs().modify_qp(queue_pair, &state,
                            IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
          "find an RDMA path to the peer");

  state.qp_state = IBV_QPS_RTS;
  state.sq_psn = own_.first_packet();
  state.timeout = kAckTimeoutCode;
  state.retry_cnt = state.rnr_retry = kMostRetries;
  state.max_rd_atomic = state.max_dest_rd_atomic;
  succeed(verbs().modify_qp(queue_pair, &state,
                            IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC),
          "start a queue pair");
}

// One chain, whose last few links are posted each time.
void RdmaLink::prepare_requests() {
  const auto part = [this](std::span<std::byte> box) {
    return ibv_sge{reinterpret_cast<uintptr_t>(box.data()), static_cast<uint32_t>(box.size()),
                   region_->lkey};
  };
  sent_part_ = part(outbox());
  received_part_ = part(inbox());
  const bool reads = settings_.verb() == Rdma::READ;
  constexpr std::array kOpcodes = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND};
  for (ibv_send_wr& request : requests_) {
    request.next = &request == &requests_.back() ? nullptr : &request + 1;
    request.sg_list = reads ? &received_part_ : &sent_part_;
    request.num_sge = 1;
    request.opcode = kOpcodes.at(settings_.verb());
    if (!reads && is_inline_) request.send_flags = IBV_SEND_INLINE;
    request.wr.rdma = {peer_.address() + (reads ? stride_ : 0), peer_.key()};
  }
  requests_.back().send_flags |= IBV_SEND_SIGNALED;
}

void RdmaLink::submit(size_t queue, ibv_send_wr* first) {
  ibv_send_wr* refused = nullptr;
  succeed(ibv_post_send(queue_pairs_[queue].get(), first, &refused), "post an RDMA operation");
}

void RdmaLink::post(size_t queue, size_t count) {
  requests_.back().wr_id = queue;
  submit(queue, &requests_[requests_.size() - count]);
}

void RdmaLink::post_trial(size_t queue, size_t bytes) {
  ibv_sge part{sent_part_.addr, static_cast<uint32_t>(bytes), sent_part_.lkey};
  ibv_send_wr request{};
  request.wr_id = queue;
  request.sg_list = &part;
  request.num_sge = 1;
  request.opcode = IBV_WR_RDMA_WRITE;
  request.send_flags = IBV_SEND_SIGNALED;
  request.wr.rdma = {peer_.address() + (2 * stride_), peer_.key()};
  submit(queue, &request);
}

void RdmaLink::post_receive(size_t queue) {
  ibv_recv_wr request{.wr_id = queue, .next = nullptr, .sg_list = &received_part_, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  succeed(ibv_post_recv(queue_pairs_[queue].get(), &request, &refused), "post an RDMA receive");
}

std::span<const ibv_wc> RdmaLink::poll() {
  const int count =
      ibv_poll_cq(completions_.get(), static_cast<int>(completed_.size()), completed_.data());
  if (count < 0) throw failure("the RDMA completion queue failed");
  const auto done = std::span(completed_).first(count);
  for (const ibv_wc& completion : done) {
    if (completion.status == IBV_WC_SUCCESS) continue;
    throw failure(completion.status == IBV_WC_RETRY_EXC_ERR
                      ? "the peer's RDMA port does not answer"
                      : fmt::format("RDMA failed: {}", verbs().wc_status_str(completion.status)));
  }
  return done;
}

void RdmaLink::await_completion(Nanos limit) {
  // What completed before the queue was armed wakes nobody, so the caller polls once more.
  if (!std::exchange(armed_, true)) {
    succeed(ibv_req_notify_cq(completions_.get(), 0), "wait for RDMA");
    return;
  }
  if (!await_input(channel_->fd, limit)) return;
  ibv_cq* queue = nullptr;
  void* unused = nullptr;
  succeed(verbs().get_cq_event(channel_.get(), &queue, &unused), "wait for RDMA");
  verbs().ack_cq_events(queue, 1);
  armed_ = false;
}

}  // namespace lockstep
