// usage: dgesv ORDER      Calls OpenBLAS's dense solver directly. Prints FLOP/s, by HPL's rules.
#include <chrono>
#include <cstdio>
#include <random>
#include <span>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): LAPACK's name
extern "C" void dgesv_(const int*, const int*, double*, const int*, int*, double*, const int*,
                       int*);

namespace {

// 0 if the solver failed.
double solve_rate(int order) {
  std::mt19937_64 generator(order);
  std::uniform_real_distribution<double> entry(-0.5, 0.5);
  std::vector<double> matrix(static_cast<size_t>(order) * order);
  std::vector<double> side(order);
  for (double& value : matrix) value = entry(generator);
  for (double& value : side) value = entry(generator);
  std::vector<int> pivots(order);
  const int sides = 1;
  int status = 0;
  const auto start = std::chrono::steady_clock::now();
  dgesv_(&order, &sides, matrix.data(), &order, pivots.data(), side.data(), &order, &status);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  const double rows = order;
  return status == 0 ? rows * rows * (2.0 / 3 * rows + 1.5) / took.count() : 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, argc);
  // The small solve starts the library's threads.
  if (arguments.size() != 2 || solve_rate(512) == 0) return 2;
  std::printf("%.0f\n", solve_rate(std::stoi(arguments[1])));
  return 0;
}
