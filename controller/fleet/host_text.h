#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/address.h"

namespace lockstep {

// A host file's lines, however they were saved, and what is learnt while they are read.
class HostText {
 public:
  HostText(std::string_view text, std::string_view origin);

  const std::string& origin() const { return origin_; }
  const std::string& text() const { return text_; }
  // The first that is no comment and not blank, or nothing.
  std::string_view first_line();
  // Visits the lines that are no comment and not blank. An error gets the file and the line.
  void for_each_line(const std::function<void(std::string_view)>& visit);
  // The line that is being visited, from 1.
  size_t line_number() const { return line_number_; }
  void at_line(size_t number, const std::function<void()>& action) const;

  // For a number after a colon that may not be an agent's port. Until the ports are settled, it
  // says yes and remembers the doubt, and the file must then be read again.
  bool has_agent_at(const Address& address);
  const std::vector<Address>& doubtful_ports() const { return doubtful_; }
  void settle_ports(const std::vector<Address>& with_agents);

  // The first note on a subject stands for the rest.
  void note_once(const std::string& subject, const std::function<std::string()>& word);
  std::vector<std::string> notes() const;

 private:
  std::string origin_;
  std::string text_;
  size_t line_number_ = 0;
  bool settled_ = false;
  std::vector<Address> doubtful_;
  std::map<std::string, bool> has_agent_;
  std::map<std::string, std::string> notes_;
};

}  // namespace lockstep
