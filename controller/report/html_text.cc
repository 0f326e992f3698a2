#include "controller/report/html_text.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "common/text.h"
#include "controller/report/page_assets.h"

namespace lockstep {

std::string escape_html(std::string_view text) {
  return absl::StrReplaceAll(printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string html_element(std::string_view tag, std::string_view style, std::string_view text) {
  if (style.empty()) return fmt::format("<{0}>{1}</{0}>", tag, escape_html(text));
  return fmt::format(R"(<{0} class="{1}">{2}</{0}>)", tag, style, escape_html(text));
}

std::string html_table(const std::vector<std::string>& headers, const std::vector<HtmlRow>& rows) {
  if (rows.empty()) return "";
  std::string markup = R"(<div class="scroll"><table><thead><tr>)";
  for (size_t column = 0; column < headers.size(); ++column) {
    const bool number = rows[0].cells.at(column).style.starts_with("number");
    markup += html_element("th", number ? "number" : "", headers[column]);
  }
  markup += "</tr></thead><tbody>\n";
  for (const HtmlRow& row : rows) {
    markup += row.style.empty() ? "<tr>" : fmt::format(R"(<tr class="{}">)", row.style);
    for (const HtmlCell& cell : row.cells) markup += html_element("td", cell.style, cell.text);
    markup += "</tr>\n";
  }
  return markup + "</tbody></table></div>\n";
}

std::string html_section(std::string_view heading, std::string_view markup) {
  if (markup.empty()) return "";
  return fmt::format("<section>{}\n{}</section>\n", html_element("h2", "", heading), markup);
}

std::string html_document(std::string_view title, std::string_view subtitle,
                          std::string_view markup) {
  // Plotly compiles code at run time, and makes its images as data.
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data: blob:;
  style-src 'unsafe-inline'; script-src 'unsafe-inline' 'unsafe-eval'">
<link rel="icon" href="data:,">
<title>{0}</title>
<style>{1}</style></head>
<body><header><h1>{0}</h1>{2}</header>
{3}</body></html>
)",
                     escape_html(title), page_style(), html_element("p", "faint", subtitle),
                     markup);
}

}  // namespace lockstep
