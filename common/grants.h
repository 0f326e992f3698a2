#pragma once

namespace lockstep {

// Prefixes for the entries of an agent's allowed list that grant more than the use of files.

// The mount point that follows may be remounted. It is how --allow-remount is passed on.
inline constexpr const char* kRemountGrant = "remount:";
// Whichever mount holds the path may be. It is for agents that the run starts itself, since the
// controller doesn't know their mount points.
inline constexpr const char* kRemountHolderGrant = "remount-holder:";
// The file or device that follows may be written. It is how --allow-overwrite is passed on.
inline constexpr const char* kOverwriteGrant = "overwrite:";
// A link beneath the directory that follows may lead to any file, which is then only read. It is
// for agents that the run starts itself.
inline constexpr const char* kLinksGrant = "links:";

}  // namespace lockstep
