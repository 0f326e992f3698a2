#pragma once

#include <map>
#include <string>
#include <vector>

namespace lockstep {

// An answer of S3's, none of which needs more than two levels.
struct XmlAnswer {
  using Fields = std::map<std::string, std::string>;

  // Empty where the text is no XML.
  std::string root;
  // The text of the root's children, and the children of each, in order.
  Fields fields;
  std::vector<std::pair<std::string, Fields>> items;
};
XmlAnswer parse_xml(const std::string& text);

// "<name>text</name>".
std::string xml_element(const std::string& name, const std::string& text);

}  // namespace lockstep
