#pragma once

#include <string>

#include "controller/store/database.h"

namespace lockstep {

// Brings the tables up to this release's version. Throws for a database of a newer one.
void migrate_schema(Database& database, const std::string& path);

}  // namespace lockstep
