#pragma once

#include <boost/json/basic_parser_impl.hpp>
#include <cstdint>

namespace lockstep {

// What Boost.JSON's parser tells its handler. A handler hides those that it cares for.
struct JsonEvents {
  using Text = boost::json::string_view;
  using Fault = boost::system::error_code;

  // NOLINTBEGIN(readability-identifier-naming,readability-named-parameter): the parser sets these.
  static constexpr size_t max_object_size = SIZE_MAX;
  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_key_size = SIZE_MAX;
  static constexpr size_t max_string_size = SIZE_MAX;

  static bool on_document_begin(Fault&) { return true; }
  static bool on_document_end(Fault&) { return true; }
  static bool on_object_begin(Fault&) { return true; }
  static bool on_array_begin(Fault&) { return true; }
  static bool on_null(Fault&) { return true; }
  static bool on_object_end(size_t, Fault&) { return true; }
  static bool on_array_end(size_t, Fault&) { return true; }
  static bool on_key_part(Text, size_t, Fault&) { return true; }
  static bool on_key(Text, size_t, Fault&) { return true; }
  static bool on_string_part(Text, size_t, Fault&) { return true; }
  static bool on_string(Text, size_t, Fault&) { return true; }
  static bool on_number_part(Text, Fault&) { return true; }
  static bool on_comment_part(Text, Fault&) { return true; }
  static bool on_comment(Text, Fault&) { return true; }
  static bool on_int64(int64_t, Text, Fault&) { return true; }
  static bool on_uint64(uint64_t, Text, Fault&) { return true; }
  static bool on_double(double, Text, Fault&) { return true; }
  static bool on_bool(bool, Fault&) { return true; }
  // NOLINTEND(readability-identifier-naming,readability-named-parameter)
};

}  // namespace lockstep
