#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace lockstep {

// One SQLite connection, which threads may share. Every failure is an Error that names the file.
class Database {
 public:
  struct Blob {
    std::string bytes;
  };
  using Value = std::variant<int64_t, double, std::string, Blob>;
  using Values = std::vector<Value>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t integer(int column) const;
    double real(int column) const;
    // Text or a blob.
    std::string text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  explicit Database(std::string path);

  // One statement, with a value for each '?'.
  void run(const std::string& sql, const Values& values = {},
           const std::function<void(const Row&)>& on_row = {});
  // The first column of each row.
  std::vector<std::string> texts(const std::string& sql, const Values& values = {});
  // The first column of the last row; 0 for none.
  int64_t integer(const std::string& sql, const Values& values = {});
  // A protobuf message that was kept as a blob.
  template <typename Message>
  Message decode(const std::string& bytes) const {
    Message message;
    if (!message.ParseFromString(bytes)) refuse_damaged_entry();
    return message;
  }
  void run_script(const std::string& sql);
  // All of it, or none if it throws. One inside another is a part of that one.
  void transact(const std::function<void()>& work);

 private:
  void check(int code) const;
  [[noreturn]] void refuse_damaged_entry() const;

  std::string path_;
  std::recursive_mutex mutex_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace lockstep
