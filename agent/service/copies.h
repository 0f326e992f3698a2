#pragma once

namespace lockstep {

// Forks an agent for each of `count` sockets, which are numbered from `first_socket`, and returns
// in each with its own socket at that number. The caller itself waits for them, and exits. It must
// have no other thread. Loading the program is most of the cost of an agent that lives for one run.
void fork_into_copies(int first_socket, int count);

}  // namespace lockstep
