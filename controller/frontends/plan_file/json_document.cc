#include <fmt/format.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <cctype>

#include "controller/frontends/plan_file/document.h"

namespace lockstep {
namespace {

// Protobuf's parser keeps no lines, so it reads only the scalars, and this the structure.
class JsonPlanReader {
 public:
  explicit JsonPlanReader(std::string_view text) : rest_(text) {}

  PlanNode read_document() {
    PlanNode root = read_value(1);
    skip_space();
    if (!rest_.empty()) throw expected("the end of the file");
    return root;
  }

 private:
  Error expected(std::string_view what) const {
    return mistake_at(line_, fmt::format("not valid JSON; expected {}", what));
  }

  void skip_space() {
    for (; !rest_.empty() && std::isspace(static_cast<unsigned char>(rest_[0])) != 0;
         rest_.remove_prefix(1)) {
      if (rest_[0] == '\n') ++line_;
    }
  }

  bool take(char wanted) {
    skip_space();
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  PlanNode read_value(size_t depth) {
    skip_space();
    PlanNode node{.line = line_};
    const bool table = take('{');
    if (!table && !take('[')) {
      if (rest_.starts_with("null"))
        throw mistake_at(line_, "null sets nothing; leave the key out");
      node.text = read_scalar();
      return node;
    }
    if (depth > kDeepestPlan) throw nested_too_deep(line_);
    node.kind = table ? PlanNode::Kind::kTable : PlanNode::Kind::kList;
    const char closing = table ? '}' : ']';
    while (!take(closing)) {
      const std::string key = table ? read_key() : "";
      node.children.emplace_back(read_value(depth + 1)).key = key;
      if (!take(',') && !rest_.starts_with(closing)) {
        throw expected(fmt::format("',' or '{}'", closing));
      }
    }
    return node;
  }

  std::string read_key() {
    if (!rest_.starts_with('"')) throw expected("a key in double quotes");
    std::string key = read_scalar();
    if (!take(':')) throw expected("':'");
    return key;
  }

  size_t scalar_length() const {
    if (!rest_.starts_with('"')) return rest_.find_first_of(",:[]{} \t\r\n");
    size_t at = 1;
    while (at < rest_.size() && rest_[at] != '"' && rest_[at] != '\n') {
      at += rest_[at] == '\\' ? 2 : 1;
    }
    return at + 1;
  }

  std::string read_scalar() {
    std::string token(rest_.substr(0, scalar_length()));
    rest_.remove_prefix(token.size());
    // A double would round a long seed.
    if (!token.empty() && token.find_first_not_of("0123456789") == std::string::npos) return token;
    google::protobuf::Value value;
    if (google::protobuf::util::JsonStringToMessage(token, &value).ok()) {
      if (value.has_string_value()) return value.string_value();
      if (value.has_number_value()) return plain_decimal(value.number_value());
      if (value.has_bool_value()) return value.bool_value() ? "true" : "false";
    }
    throw expected("a number, true, false or text in double quotes");
  }

  std::string_view rest_;
  size_t line_ = 1;
};

}  // namespace

PlanNode parse_json_document(std::string_view text) { return JsonPlanReader(text).read_document(); }

}  // namespace lockstep
