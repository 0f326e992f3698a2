#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

namespace lockstep {

// OpenBLAS or any other LAPACK, loaded only while it is needed: the agent must start without it,
// and its threads must not outlive the test. LOCKSTEP_LAPACK names another library to load.
class Lapack {
 public:
  // Throws bad_input where there is none.
  Lapack();

  // Whether use_threads has any effect.
  bool is_threaded() const;
  // Returns how many the library will use, if it says.
  std::optional<int> use_threads(int threads) const;
  std::string description() const;
  // Overwrites the column-major matrix with its factors, and the right-hand side with the solution.
  // False if the matrix is singular.
  bool solve(double* matrix, std::span<double> right_side) const;

 private:
  template <typename Function>
  Function* find(const char* symbol) const;

  std::string file_;
  std::unique_ptr<void, int (*)(void*)> library_;
};

}  // namespace lockstep
