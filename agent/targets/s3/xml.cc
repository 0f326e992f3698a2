#include "agent/targets/s3/xml.h"

#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

namespace lockstep {

XmlAnswer parse_xml(const std::string& text) {
  namespace tree = boost::property_tree;
  // The parser recurses, and a page of a thousand keys has far fewer elements than this.
  constexpr ptrdiff_t kMostUnclosed = 3000;
  ptrdiff_t unclosed = 0;
  for (size_t at = 0; (at = text.find('<', at)) != std::string::npos && unclosed < kMostUnclosed;
       ++at) {
    const size_t end = text.find('>', at);
    if (end == std::string::npos) return {};
    unclosed += text[at + 1] == '/' ? -1 : text[end - 1] == '/' ? 0 : 1;
  }
  tree::ptree document;
  try {
    std::istringstream input(text);
    if (unclosed < kMostUnclosed) tree::read_xml(input, document, tree::xml_parser::no_comments);
  } catch (const tree::ptree_error&) {
    return {};
  }
  if (document.empty()) return {};
  XmlAnswer answer{document.front().first};
  for (const auto& [name, child] : document.front().second) {
    answer.fields[name] = child.data();
    if (child.empty()) continue;
    XmlAnswer::Fields& fields = answer.items.emplace_back(name, XmlAnswer::Fields()).second;
    for (const auto& [inner, value] : child) fields[inner] = value.data();
  }
  return answer;
}

std::string xml_element(const std::string& name, const std::string& text) {
  return "<" + name + ">" + boost::property_tree::xml_parser::encode_char_entities(text) + "</" +
         name + ">";
}

}  // namespace lockstep
