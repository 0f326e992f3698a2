#include "common/file_call.h"

#include <google/protobuf/io/coded_stream.h>

#include "common/error.h"

namespace lockstep {

void append_call(const FileCall& call, std::string& block) {
  std::array<uint8_t, 80> bytes{static_cast<uint8_t>(call.kind)};
  using google::protobuf::io::CodedOutputStream;
  uint8_t* end = CodedOutputStream::WriteVarint64ToArray(call.at_ns, &bytes[1]);
  for (const char letter : call.row().fields)
    end = CodedOutputStream::WriteVarint64ToArray(call.*FileCall::field(letter), end);
  block.append(reinterpret_cast<const char*>(bytes.data()), end - bytes.data());
}

FileCall take_call(std::string_view& block) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(block.data()),
                                               static_cast<int>(block.size()));
  FileCall call;
  uint32_t kind = 0;
  bool is_whole =
      input.ReadVarint32(&kind) && kind < kCallRows.size() && input.ReadVarint64(&call.at_ns);
  if (is_whole) call.kind = static_cast<CallKind>(kind);
  for (const char letter : call.row().fields)
    is_whole = is_whole && input.ReadVarint64(&(call.*FileCall::field(letter)));
  if (!is_whole) throw bad_input("the script is malformed; see replay.proto");
  block.remove_prefix(input.CurrentPosition());
  return call;
}

}  // namespace lockstep
