#include "controller/fleet/stream_errors.h"

#include "common/text.h"

namespace lockstep {

std::string explain_stream_end(const std::string& grpc_message, bool agent_had_answered,
                               LinkKind kind) {
  const std::string said = lower_case(grpc_message);
  const auto mentions = [&](const char* phrase) { return said.find(phrase) != std::string::npos; };
  if (agent_had_answered && mentions("cancelled")) {
    return "the agent ended the run, because it was stopped or its lease ran out; see its log";
  }
  if (agent_had_answered) {
    return "dead: the connection to the agent closed; check whether it was killed, and its log";
  }
  if (kind == LinkKind::kPrivate) {
    return "the agent ended as it started; raise the limits on processes and memory (ulimit -u, "
           "ulimit -v), or try 'lockstep-agent --version'";
  }
  if (mentions("connection refused")) {
    return "unreachable: connection refused; start lockstep-agent there, and check the port";
  }
  if (mentions("dns resolution")) {
    return "unreachable: the name does not resolve; check its spelling";
  }
  if (mentions("no route") || mentions("unreachable") || mentions("timed out") ||
      mentions("timeout")) {
    return "unreachable: there is no route to it; check the address, the network and the firewall";
  }
  // Both keys have one authority, so an agent whose certificate was accepted has the right key.
  if (kind == LinkKind::kEncrypted && !mentions("handshake")) {
    return "the agent closed the connection unanswered, though its key is this cluster's; check "
           "that its host's clock is in the right year, and its log";
  }
  if (kind == LinkKind::kEncrypted) {
    return "the TLS handshake failed, so the key is wrong or the agent has none; give the "
           "controller.pem that was made with its agent.pem";
  }
  return "the agent closed the connection unanswered; if it runs with a key, give --key "
         "controller.pem and not --insecure";
}

}  // namespace lockstep
