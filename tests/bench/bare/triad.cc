// usage: triad ELEMENTS SECONDS      A plain OpenMP triad. Prints bytes a second, by STREAM's
// rules.
#include <chrono>
#include <cstdio>
#include <memory>
#include <span>
#include <string>

int main(int argc, char** argv) {
  const std::span arguments(argv, argc);
  if (arguments.size() != 3) return 2;
  const size_t count = std::stoull(arguments[1]);
  const double limit_s = std::stod(arguments[2]);
  // Left untouched, so that each thread's part lands on its own node.
  std::allocator<double> memory;
  double* a = memory.allocate(count);
  double* b = memory.allocate(count);
  double* c = memory.allocate(count);
#pragma omp parallel for
  for (size_t i = 0; i < count; ++i) {
    a[i] = 0;
    b[i] = 1;
    c[i] = 2;
  }
  const auto start = std::chrono::steady_clock::now();
  double bytes = 0;
  double seconds = 0;
  while (seconds < limit_s) {
#pragma omp parallel for
    for (size_t i = 0; i < count; ++i) a[i] = b[i] + 3 * c[i];
    bytes += 3.0 * sizeof(double) * static_cast<double>(count);
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  const bool right = a[count / 2] == 7;
  for (double* array : {a, b, c}) memory.deallocate(array, count);
  std::printf("%.0f\n", bytes / seconds);
  return right ? 0 : 1;
}
