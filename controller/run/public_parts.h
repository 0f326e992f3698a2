#pragma once

#include <google/protobuf/message.h>

#include <string>

// The lists of what may leave a site in a redacted result. Whatever they do not name stays behind,
// so a field, an option or a fact that is added later is private until it is listed here.
namespace lockstep {

// Copies the fields that hold only numbers, or Lockstep's own words, at any depth.
void copy_public_fields(const google::protobuf::Message& from, google::protobuf::Message& to);

bool is_public_fact(const std::string& name);
bool is_public_method(const std::string& name);
// Whether the family's option, or a figure's param of that name, takes only numbers and Lockstep's
// own words. It is given with dashes.
bool is_public_setting(const std::string& family, const std::string& name);
// The names of the tests in the shipped profiles.
bool is_public_test_name(const std::string& name);

}  // namespace lockstep
