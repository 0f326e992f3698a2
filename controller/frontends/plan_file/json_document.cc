#include <charconv>
#include <utility>
#include "common/text.h"
#include "controller/frontends/plan_file/document.h"
#include "controller/model/json_events.h"

namespace lockstep {
namespace {

// Builds the document from the parser's events. Its caller says which line they come from.
struct PlanBuilder : JsonEvents {
  size_t line = 0;
  // The tables and lists that are open, beneath one that receives the whole.
  std::vector<PlanNode> open = {{}};
  std::string key;

  PlanNode make(PlanNode::Kind kind) {
    return {.kind = kind, .line = line, .key = std::exchange(key, "")};
  }
  bool add(std::string text) {
    open.back().children.emplace_back(make(PlanNode::Kind::kScalar)).text = std::move(text);
    return true;
  }
  bool begin(PlanNode::Kind kind) {
    if (open.size() > kDeepestPlan) throw nested_too_deep(line);
    open.push_back(make(kind));
    return true;
  }
  bool end() {
    open.rbegin()[1].children.push_back(std::move(open.back()));
    open.pop_back();
    return true;
  }

  // Text with escapes comes in parts.
  std::string parts;
  bool on_string_part(Text part, size_t /*size*/, Fault& /*fault*/) {
    parts.append(part.data(), part.size());
    return true;
  }
  bool on_key_part(Text part, size_t size, Fault& fault) {
    return on_string_part(part, size, fault);
  }
  bool on_key(Text part, size_t /*size*/, Fault& /*fault*/) {
    key = std::exchange(parts, "").append(part.data(), part.size());
    return true;
  }
  bool on_string(Text part, size_t /*size*/, Fault& /*fault*/) {
    return add(std::exchange(parts, "").append(part.data(), part.size()));
  }
  bool on_object_begin(Fault& /*fault*/) { return begin(PlanNode::Kind::kTable); }
  bool on_array_begin(Fault& /*fault*/) { return begin(PlanNode::Kind::kList); }
  bool on_object_end(size_t /*size*/, Fault& /*fault*/) { return end(); }
  bool on_array_end(size_t /*size*/, Fault& /*fault*/) { return end(); }
  bool on_int64(int64_t number, Text /*text*/, Fault& /*fault*/) {
    return add(std::to_string(number));
  }
  bool on_uint64(uint64_t number, Text /*text*/, Fault& /*fault*/) {
    return add(std::to_string(number));
  }
  // The parser's own value may be off in its last digit, which a plain decimal would show.
  bool on_double(double number, Text text, Fault& /*fault*/) {
    std::from_chars(text.begin(), text.end(), number);
    return add(plain_decimal(number));
  }
  bool on_bool(bool value, Fault& /*fault*/) { return add(value ? "true" : "false"); }
  bool on_null(Fault& /*fault*/) const {
    throw mistake_at(line, "null sets nothing; leave the key out");
  }
};

}  // namespace

PlanNode parse_json_document(std::string_view text) {
  boost::json::parse_options options;
  options.max_depth = kDeepestPlan + 1;
  options.allow_trailing_commas = true;
  boost::json::basic_parser<PlanBuilder> parser(options);
  PlanBuilder& builder = parser.handler();
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size()) + 1);
    text.remove_prefix(line.size());
    ++builder.line;
    JsonEvents::Fault fault;
    const size_t taken =
        parser.done() ? 0 : parser.write_some(!text.empty(), line.data(), line.size(), fault);
    if (!fault && !trim(line.substr(taken)).empty()) fault = boost::json::error::extra_data;
    if (fault)
      throw mistake_at(builder.line, "not valid JSON (" + fault.message() +
                                         "); check its quotes, commas and brackets");
  }
  return std::move(builder.open.at(0).children.at(0));
}

}  // namespace lockstep
