#include "agent/service/copies.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace lockstep {

void fork_into_copies(int first_socket, int count) {
  const int end = first_socket + count;
  for (int socket = first_socket; socket < end; ++socket) {
    // Where this fails, the controller sees that socket close.
    if (::fork() == 0) {
      // The controller knows only the first process, and kills it to end them all.
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      ::dup2(socket, first_socket);
      for (int other = first_socket + 1; other < end; ++other) ::close(other);
      return;
    }
    ::close(socket);
  }
  while (::wait(nullptr) > 0) {
  }
  std::_Exit(0);
}

}  // namespace lockstep
