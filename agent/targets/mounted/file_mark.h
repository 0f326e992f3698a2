#pragma once

#include <cstdint>
#include <optional>

#include "agent/data/content.h"

// How a later run knows a file that Lockstep made at a name of the user's choosing.
namespace lockstep {

// Both ends must be test data, so a file that someone has added to is no longer ours.
std::optional<Content::Stamp> read_stamp(int fd, uint64_t size);
// Puts test data at both ends, if the file can take it.
void write_stamps(int fd, uint64_t size);

// For a file whose ends are no test data: an attribute that holds until the file is next changed.
bool has_mark(int fd);
// False where the file system has no attributes.
bool write_mark(int fd);

// An attribute that tells later runs that the test data lies in a file which a user made.
bool is_marked_borrowed(int fd);
void mark_borrowed(int fd, bool borrowed);

// Whether any of a sample of the file's pages is that content, in whichever generation.
bool holds_some_of(int fd, uint64_t size, const Content& content);

}  // namespace lockstep
