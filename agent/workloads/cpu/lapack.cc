#include "agent/workloads/cpu/lapack.h"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "common/error.h"
#include "common/text.h"

namespace lockstep {

template <typename Function>
Function* Lapack::find(const char* symbol) const {
  return reinterpret_cast<Function*>(::dlsym(library_.get(), symbol));
}

Lapack::Lapack() : library_(nullptr, ::dlclose) {
  std::vector<std::string> files = {"libopenblas.so.0", "liblapack.so.3"};
  if (const char* given = std::getenv("LOCKSTEP_LAPACK")) files = {given};
  for (const std::string& file : files) {
    file_ = file;
    library_.reset(::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL));
    if (library_ && find<void()>("dgesv_") != nullptr) return;
  }
  throw bad_input("linpack found no LAPACK in " + printable(join(files, " or ")) +
                  "; install OpenBLAS (Debian's libopenblas0)");
}

bool Lapack::is_threaded() const {
  auto* threading = find<int()>("openblas_get_parallel");
  return threading != nullptr && threading() != 0;
}

std::optional<int> Lapack::use_threads(int threads) const {
  auto* set_threads = find<void(int)>("openblas_set_num_threads");
  auto* get_threads = find<int()>("openblas_get_num_threads");
  if (set_threads == nullptr || get_threads == nullptr) return std::nullopt;
  set_threads(threads);
  return get_threads();
}

std::string Lapack::description() const {
  auto* configuration = find<const char*()>("openblas_get_config");
  return printable(configuration != nullptr ? configuration() : file_);
}

bool Lapack::solve(double* matrix, std::span<double> right_side) const {
  using Dgesv = void(const int*, const int*, double*, const int*, int*, double*, const int*, int*);
  const int order = static_cast<int>(right_side.size());
  const int sides = 1;
  std::vector<int> pivots(order);
  int status = 0;
  find<Dgesv>("dgesv_")(&order, &sides, matrix, &order, pivots.data(), right_side.data(), &order,
                        &status);
  return status == 0;
}

}  // namespace lockstep
