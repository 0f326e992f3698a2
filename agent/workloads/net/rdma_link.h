#pragma once

#include <span>
#include <vector>

#include "agent/core/buffer.h"
#include "agent/workloads/net/verbs.h"
#include "common/clock.h"
#include "proto/net.pb.h"

namespace lockstep {

// One end's reliable connections to one peer, with their memory and their completion queue. Every
// message leaves from the outbox and lands in the inbox.
class RdmaLink {
 public:
  // Throws bad_input for what this host cannot grant. The bytes of a stream may land in any order,
  // which some machines need for their full rate. A round trip waits for its last byte, so its own
  // may not.
  RdmaLink(const pb::NetJob::Rdma& settings, size_t block, bool is_stream);

  const pb::RdmaEndpoint& endpoint() const { return own_; }
  // Throws if there is no path to the peer.
  void connect(const pb::RdmaEndpoint& peer);
  // Bytes in each packet, once connected.
  size_t path_mtu() const { return size_t{128} << std::min(own_.mtu(), peer_.mtu()); }
  uint32_t partition_key() const {
    return own_.partition_keys().empty() ? 0 : own_.partition_keys(partition_index());
  }

  std::span<std::byte> outbox() const { return memory_.bytes().subspan(stride_, block_); }
  std::span<std::byte> inbox() const { return memory_.bytes().first(block_); }

  // Posts `count` operations of the verb. Only the last makes a completion, whose id is `queue`.
  void post(size_t queue, size_t count);
  // The same for a write of a packet or less, which lands outside the inbox.
  void post_trial(size_t queue, size_t bytes);
  void post_receive(size_t queue);
  // What has completed, without waiting. It throws for an operation that failed.
  std::span<const ibv_wc> poll();
  // Sleeps until something may have completed. Poll before each call.
  void await_completion(Nanos limit);

  static constexpr size_t kMostPostedAtOnce = 32;

 private:
  void check_limits(const ibv_device_attr& device, const ibv_port_attr& port) const;
  void add_queue_pair();
  uint16_t partition_index() const;
  void open_queue_pair(ibv_qp* queue_pair);
  void connect_queue_pair(ibv_qp* queue_pair, uint32_t peer_number);
  void prepare_requests();
  void submit(size_t queue, ibv_send_wr* first);
  size_t receive_depth() const;

  const pb::NetJob::Rdma& settings_;
  size_t block_;
  // From the inbox to the outbox.
  size_t stride_;
  Buffer memory_;
  VerbsHandle<ibv_context> context_;
  VerbsHandle<ibv_pd> domain_{nullptr, verbs().dealloc_pd};
  VerbsHandle<ibv_mr> region_{nullptr, verbs().dereg_mr};
  VerbsHandle<ibv_comp_channel> channel_{nullptr, verbs().destroy_comp_channel};
  VerbsHandle<ibv_cq> completions_{nullptr, verbs().destroy_cq};
  std::vector<VerbsHandle<ibv_qp>> queue_pairs_;
  pb::RdmaEndpoint own_;
  pb::RdmaEndpoint peer_;
  bool armed_ = false;
  bool is_inline_ = false;
  ibv_sge sent_part_{};
  ibv_sge received_part_{};
  std::vector<ibv_send_wr> requests_ = std::vector<ibv_send_wr>(kMostPostedAtOnce);
  std::vector<ibv_wc> completed_ = std::vector<ibv_wc>(64);
};

}  // namespace lockstep
