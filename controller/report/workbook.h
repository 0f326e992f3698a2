#pragma once

#include <set>
#include <string>

#include "common/descriptor.h"
#include "controller/report/pivot.h"

struct lxw_format;
struct lxw_workbook;
struct lxw_worksheet;

namespace lockstep {

// A workbook that is written from top to bottom, one worksheet after another. Text is always stored
// as text, so nothing in it can run as a formula.
class Workbook {
 public:
  Workbook();
  Workbook(const Workbook&) = delete;
  Workbook& operator=(const Workbook&) = delete;
  ~Workbook();

  // The name is changed as far as Excel's rules require.
  void start_worksheet(const std::string& name);
  void add_heading(const std::string& text);
  // Rows beyond Excel's limit are replaced by a note.
  void add_table(const Sheet& sheet);
  // With a colour scale, and a chart beside it.
  void add_pivot(const Pivot& pivot);
  // The file's content.
  std::string finish();

 private:
  void add_chart(const Pivot& pivot, uint32_t header_row);
  lxw_format* number_format(double value) const;

  Descriptor file_;
  lxw_workbook* workbook_;
  lxw_worksheet* worksheet_ = nullptr;
  lxw_format* heading_;
  lxw_format* header_;
  lxw_format* number_header_;
  lxw_format* text_;
  lxw_format* whole_;
  lxw_format* fraction_;
  std::set<std::string> names_;
  std::string name_;
  std::vector<size_t> widths_;
  uint32_t row_ = 0;
};

}  // namespace lockstep
