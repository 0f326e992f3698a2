#include "controller/report/workbook.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <xlsxwriter.h>

#include <cmath>
#include <utility>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"

namespace lockstep {
namespace {

constexpr size_t kLongestSheetStem = 26;
constexpr size_t kColumnsOnAPage = 12;
constexpr size_t kWidestColumn = 60;
constexpr size_t kMostChartSeries = 24;
constexpr uint32_t kChartRows = 18;

// The library writes only to a path.
std::string path_of_descriptor(const Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.get());
}

// The library reads a chart's title as a reference if it starts with '='.
std::string chart_text(const std::string& text) {
  return text.starts_with('=') ? " " + printable(text) : printable(text);
}

}  // namespace

Workbook::Workbook()
    : file_(checked(::memfd_create("workbook", MFD_CLOEXEC), "make a workbook")),
      workbook_(workbook_new(path_of_descriptor(file_).c_str())),
      heading_(workbook_add_format(workbook_)),
      header_(workbook_add_format(workbook_)),
      number_header_(workbook_add_format(workbook_)),
      text_(workbook_add_format(workbook_)),
      whole_(workbook_add_format(workbook_)),
      fraction_(workbook_add_format(workbook_)) {
  format_set_bold(heading_);
  format_set_font_size(heading_, 13);
  for (lxw_format* header : {header_, number_header_}) {
    format_set_bold(header);
    format_set_bg_color(header, 0xE9EDF2);
  }
  format_set_align(number_header_, LXW_ALIGN_RIGHT);
  // Or text would touch the number to its left.
  for (lxw_format* text : {header_, text_}) format_set_indent(text, 1);
  format_set_num_format(whole_, "#,##0");
  format_set_num_format(fraction_, "0.00#");
}

Workbook::~Workbook() {
  if (workbook_ != nullptr) lxw_workbook_free(workbook_);
}

void Workbook::start_worksheet(const std::string& name) {
  std::string stem = name.empty() ? "test" : name.substr(0, kLongestSheetStem);
  for (char& character : stem) {
    if (std::isalnum(static_cast<unsigned char>(character)) == 0 && character != '.') {
      character = '_';
    }
  }
  name_ = stem;
  for (int copy = 2; !names_.insert(lower_case(name_)).second; ++copy) {
    name_ = fmt::format("{}_{}", stem, copy);
  }
  worksheet_ = workbook_add_worksheet(workbook_, name_.c_str());
  if (worksheet_ == nullptr) throw failure("cannot add the worksheet " + name_ + "; use --csv");
  worksheet_set_landscape(worksheet_);
  widths_.clear();
  row_ = 0;
}

void Workbook::add_heading(const std::string& text) {
  worksheet_write_string(worksheet_, row_++, 0, printable(text).c_str(), heading_);
}

lxw_format* Workbook::number_format(double value) const {
  return value == std::floor(value) || std::abs(value) >= 1000 ? whole_ : fraction_;
}

void Workbook::add_table(const Sheet& sheet) {
  widths_.resize(std::max(widths_.size(), sheet.headers.size()));
  worksheet_fit_to_pages(worksheet_, 1 + (widths_.size() / kColumnsOnAPage), 0);
  const auto header_format = [&](size_t column) {
    const bool of_numbers = !sheet.rows.empty() && column < sheet.rows[0].size() &&
                            std::holds_alternative<double>(sheet.rows[0][column]);
    return of_numbers ? number_header_ : header_;
  };
  const auto add_row = [&](const Sheet::Row& row, bool is_header) {
    widths_.resize(std::max(widths_.size(), row.size()));
    for (size_t column = 0; column < std::min<size_t>(row.size(), LXW_COL_MAX); ++column) {
      size_t width = 0;
      if (const auto* number = std::get_if<double>(&row[column])) {
        worksheet_write_number(worksheet_, row_, column, *number, number_format(*number));
        width = std::max(6.0, 1.4 * std::log10(std::abs(*number) + 1));
      } else if (const auto* text = std::get_if<std::string>(&row[column])) {
        worksheet_write_string(worksheet_, row_, column, printable(*text).c_str(),
                               is_header ? header_format(column) : text_);
        width = std::min(text->size(), kWidestColumn);
      }
      if (width <= widths_[column]) continue;
      widths_[column] = width;
      worksheet_set_column(worksheet_, column, column, static_cast<double>(width) + 3, nullptr);
    }
    ++row_;
  };
  add_row({sheet.headers.begin(), sheet.headers.end()}, true);
  for (const Sheet::Row& row : sheet.rows) {
    if (row_ == LXW_ROW_MAX - 1) {
      add_heading("A worksheet holds no more rows; the CSV outputs have them all");
      break;
    }
    add_row(row, false);
  }
  ++row_;
}

void Workbook::add_pivot(const Pivot& pivot) {
  add_heading(fmt::format("{} ({})", pivot.title, pivot.unit));
  const uint32_t header_row = row_;
  add_table(pivot.sheet);
  constexpr lxw_color_t kWorse = 0xF4B6A6;
  constexpr lxw_color_t kBetter = 0x9CC3E6;
  lxw_conditional_format scale{};
  scale.type = LXW_CONDITIONAL_3_COLOR_SCALE;
  scale.min_color = pivot.lower_is_better ? kBetter : kWorse;
  scale.mid_color = LXW_COLOR_WHITE;
  scale.max_color = pivot.lower_is_better ? kWorse : kBetter;
  worksheet_conditional_format_range(worksheet_, header_row + 1, 1,
                                     header_row + pivot.sheet.rows.size(),
                                     pivot.sheet.headers.size() - 1, &scale);
  if (pivot.sheet.headers.size() - 1 <= kMostChartSeries) add_chart(pivot, header_row);
}

void Workbook::add_chart(const Pivot& pivot, uint32_t header_row) {
  const size_t columns = pivot.sheet.headers.size();
  const uint32_t last_row = header_row + pivot.sheet.rows.size();
  lxw_chart* chart = workbook_add_chart(
      workbook_, pivot.numeric ? LXW_CHART_SCATTER_STRAIGHT_WITH_MARKERS : LXW_CHART_COLUMN);
  for (size_t column = 1; column < columns; ++column) {
    lxw_chart_series* series = chart_add_series(chart, nullptr, nullptr);
    chart_series_set_categories(series, name_.c_str(), header_row + 1, 0, last_row, 0);
    chart_series_set_values(series, name_.c_str(), header_row + 1, column, last_row, column);
    chart_series_set_name_range(series, name_.c_str(), header_row, column);
  }
  lxw_chart_font title_font{.size = 12};
  chart_title_set_name(chart, chart_text(pivot.title).c_str());
  chart_title_set_name_font(chart, &title_font);
  chart_axis_set_name(chart->x_axis, chart_text(pivot.sheet.headers[0]).c_str());
  chart_axis_set_name(chart->y_axis, chart_text(pivot.unit).c_str());
  chart_axis_set_min(chart->y_axis, 0);
  if (pivot.logarithmic) {
    chart_axis_set_log_base(chart->x_axis, 2);
    chart_axis_set_num_format(chart->x_axis, "#,##0");
    chart_axis_set_min(chart->x_axis, std::get<double>(pivot.sheet.rows[0][0]));
  }
  if (columns == 2) chart_legend_set_position(chart, LXW_CHART_LEGEND_NONE);
  lxw_chart_options size{.x_scale = 1.4, .y_scale = 1.15};
  worksheet_insert_chart_opt(worksheet_, header_row, columns + 1, chart, &size);
  row_ = std::max(row_, header_row + kChartRows);
}

std::string Workbook::finish() {
  const lxw_error error = workbook_close(std::exchange(workbook_, nullptr));
  if (error != LXW_NO_ERROR) {
    throw failure(
        fmt::format("cannot make the workbook: {}; check that /tmp has room", lxw_strerror(error)));
  }
  return read_file(path_of_descriptor(file_), 4 * kGiB);
}

}  // namespace lockstep
