#pragma once

#include <string>
#include <vector>

#include "agent/targets/nfs/connection.h"
#include "agent/targets/nfs/read_replies.h"

namespace lockstep {

// NFSv3 READs of one file, on the socket of a connection on which libnfs has nothing in flight.
// libnfs takes several system calls for each, and copies data that nobody will look at. This sends
// and receives them in batches, and has the kernel drop such data once it has arrived.
class ReadStream {
 public:
  ReadStream(NfsConnection& connection, nfsfh* file, size_t depth, ReadReplies::OnReply on_reply);

  // The data is dropped if `buffer` is null.
  void queue(uint32_t slot, std::byte* buffer, uint64_t offset, uint32_t length);
  // Sends and receives what it can, waiting until the instant at most. Throws NfsLost.
  void serve(Instant until);

 private:
  void send_queued();
  void receive();

  NfsConnection& connection_;
  ReadReplies replies_;
  // What every call has between its number and its offset.
  std::string common_part_;
  uint32_t next_xid_;
  std::string unsent_;
  std::vector<std::byte> inbox_;
  bool drops_data_ = false;
};

}  // namespace lockstep
