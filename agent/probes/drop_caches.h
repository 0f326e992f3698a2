#pragma once

namespace lockstep {

// Writes back and drops the whole system's page, dentry and inode caches. It needs root.
void drop_system_caches();

}  // namespace lockstep
