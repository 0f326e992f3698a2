#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "agent/targets/volume/tree.h"
#include "agent/workloads/integrity/stamps.h"

namespace lockstep {

// The test's directory, as a worker reaches it.
struct SharedDirectory {
  std::function<std::unique_ptr<Tree>()> open;
  // The target answers, and has no such directory.
  std::function<bool()> is_gone;
};

// One worker's operations. See Order in integrity.proto for what each does.
class Operations {
 public:
  using Status = pb::OrderReport::Status;

  // The job must outlive this.
  Operations(const pb::IntegrityJob& job, SharedDirectory directory);

  // The order's operation of that number. What it finds goes to the report. If it throws an Error,
  // the operation may have gone either way.
  Status perform(const pb::Order& order, uint64_t number, pb::OrderReport& report);
  // After an Error: nothing that was open is used again.
  void forget() { tree_.reset(); }
  uint64_t reconnects() const { return tree_ ? tree_->reconnects() : 0; }

 private:
  Tree& tree();
  std::span<std::byte> stamped(const Stamp& stamp, size_t bytes);
  // What is past the file's end reads as zeros.
  std::span<std::byte> read_open_file(uint64_t offset, size_t bytes);
  void write_open_file(const std::string& name, std::span<const std::byte> data, uint64_t offset);
  // True if it had to make the file.
  bool open_to_write(const std::string& name);
  void put(const std::string& name, std::span<const std::byte> data, uint64_t offset,
           bool is_stable);
  void replace(const pb::Order& order, const std::string& name, std::span<const std::byte> data);
  void note(std::optional<pb::Damage> damage, const std::string& name, uint64_t offset,
            pb::OrderReport& report) const;

  void write_to_ring(const pb::Order& order, uint64_t write);
  void check_ring(const pb::Order& order, uint64_t write, pb::OrderReport& report);
  Status read(const pb::Order& order, pb::OrderReport& report);
  Status read_unless_dropped(const pb::Order& order, pb::OrderReport& report);
  Status claim(const pb::Order& order);
  Status look(const pb::Order& order);
  Status lock(const pb::Order& order, pb::OrderReport& report);

  const pb::IntegrityJob& job_;
  SharedDirectory directory_;
  std::unique_ptr<Tree> tree_;
  std::vector<std::byte> buffer_;
  // A tree keeps the name of its open file by reference.
  std::string locked_name_;
};

}  // namespace lockstep
