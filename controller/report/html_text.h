#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Every string that these take is text, unless its name says that it is markup.

std::string escape_html(std::string_view text);
// <TAG class="STYLE">TEXT</TAG>
std::string html_element(std::string_view tag, std::string_view style, std::string_view text);

struct HtmlCell {
  std::string text;
  // Classes of page/style.css. A header takes the alignment of the first row's cell.
  std::string style;
};
struct HtmlRow {
  std::vector<HtmlCell> cells;
  std::string style;
};
// Nothing where there are no rows.
std::string html_table(const std::vector<std::string>& headers, const std::vector<HtmlRow>& rows);
// Nothing where there is no markup.
std::string html_section(std::string_view heading, std::string_view markup);

// A whole page, which may load nothing from anywhere.
std::string html_document(std::string_view title, std::string_view subtitle,
                          std::string_view markup);

}  // namespace lockstep
