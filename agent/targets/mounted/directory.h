#pragma once

#include <functional>
#include <string>

#include "common/descriptor.h"

namespace lockstep {

// Never follows a link. The result is empty, with errno set, if it cannot be opened.
Descriptor open_subdirectory(int parent, const std::string& name);

// Calls `visit(name, type)` for each entry but "." and "..", with a type such as DT_REG.
void for_each_entry(int directory, const std::string& path,
                    const std::function<void(const std::string&, unsigned char)>& visit);

}  // namespace lockstep
