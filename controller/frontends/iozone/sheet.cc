#include "controller/frontends/iozone/sheet.h"

#include <bit>

#include "common/text.h"
#include "controller/frontends/iozone/matrix.h"
#include "controller/frontends/iozone/text.h"

namespace lockstep::iozone {
namespace {

std::string little_endian(uint64_t value, size_t bytes) {
  std::string text;
  for (size_t i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

// Writes cells row by row. A text cell is never taken for a formula.
class BiffSheet {
 public:
  BiffSheet() { record(kStart, little_endian(2, 2) + little_endian(0x10, 2)); }

  void text(size_t column, std::string_view content) {
    std::string field(content.substr(0, kMaxText));
    field.insert(field.begin(), static_cast<char>(field.size()));
    field.resize(kMaxText + 2);
    record(kText, place(column) + field);
  }
  void number(size_t column, double value) {
    record(kNumber, place(column) + little_endian(std::bit_cast<uint64_t>(value), 8));
  }
  void next_row() { ++row_; }
  void line(std::string_view content) {
    text(0, content);
    next_row();
  }
  std::string finish() {
    record(kEnd, "");
    return std::move(bytes_);
  }

 private:
  static constexpr uint16_t kStart = 9, kText = 4, kNumber = 3, kEnd = 10;
  static constexpr size_t kMaxText = 255;

  std::string place(size_t column) const {
    return little_endian(row_, 2) + little_endian(column, 2) + little_endian(0, 3);
  }
  void record(uint16_t type, const std::string& body) {
    bytes_ += little_endian(type, 2) + little_endian(body.size(), 2) + body;
  }

  std::string bytes_;
  size_t row_ = 0;
};

void add_values(BiffSheet& sheet, size_t column, const Matrix::Row& row) {
  for (const std::optional<double>& value : row.values) sheet.number(column++, value.value_or(0));
  sheet.next_row();
}

void add_size_matrix(BiffSheet& sheet, const Matrix& matrix) {
  sheet.line(matrix.sheet_title);
  size_t column = 1;
  for (const uint64_t kib : matrix.records_kib) sheet.number(column++, static_cast<double>(kib));
  sheet.next_row();
  for (const Matrix::Row& row : matrix.rows) {
    sheet.number(0, static_cast<double>(row.file_kib));
    add_values(sheet, 1, row);
  }
}

void add_worker_matrix(BiffSheet& sheet, const Matrix& matrix) {
  for (const std::string& heading : {matrix.title, matrix.record_size, matrix.unit}) {
    sheet.line(heading);
  }
  for (const Matrix::Row& row : matrix.rows) {
    sheet.text(0, row.label);
    add_values(sheet, 2, row);
  }
}

}  // namespace

std::string plain_sheet(const Request& request, const Figures& figures) {
  BiffSheet sheet;
  sheet.line(printable(command_line(request)) + " ");
  if (!request.throughput()) {
    sheet.line(" ");
    sheet.line("The top row is records sizes, the left column is file sizes");
  }
  for (const Matrix& matrix : matrices(request, figures)) {
    (request.throughput() ? add_worker_matrix : add_size_matrix)(sheet, matrix);
  }
  return sheet.finish();
}

}  // namespace lockstep::iozone
