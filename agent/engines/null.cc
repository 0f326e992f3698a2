#include "agent/engines/null.h"

namespace lockstep {
namespace {

class NullEngine final : public Engine {
 public:
  bool submit(Operation& /*operation*/) override { return true; }
  void flush() override {}
  void evict() override {}
  void close() override {}
  void lock(LockMode /*mode*/, uint64_t /*offset*/, uint64_t /*length*/) override {}
};

}  // namespace

std::unique_ptr<Engine> make_null_engine() { return std::make_unique<NullEngine>(); }

}  // namespace lockstep
