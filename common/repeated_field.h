#pragma once

#include <google/protobuf/repeated_field.h>

#include <algorithm>

namespace lockstep {

// std::erase_if, for a message's repeated field. Returns how many were erased.
template <typename Element, typename Predicate>
size_t erase_where(google::protobuf::RepeatedPtrField<Element>& field, Predicate is_unwanted) {
  const int before = field.size();
  field.erase(std::remove_if(field.begin(), field.end(), is_unwanted), field.end());
  return before - field.size();
}

}  // namespace lockstep
