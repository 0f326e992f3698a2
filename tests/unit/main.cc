#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // A fixed seed makes every run try the same cases. Set RC_PARAMS to explore others.
  ::setenv("RC_PARAMS", "seed=7440", /*replace=*/0);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
