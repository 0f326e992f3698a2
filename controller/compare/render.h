#pragma once

#include <string>
#include <vector>

#include "controller/compare/comparison.h"
#include "controller/report/html_text.h"

namespace lockstep {

// A table that the terminal and the pages all show.
struct ComparisonPart {
  std::string title;
  std::vector<std::string> headers;
  std::vector<HtmlRow> rows;
};
std::vector<ComparisonPart> parts_of(const Comparison& comparison);
// The worst change, remarks and the verdict, styled as paragraphs of a page.
std::vector<HtmlCell> conclusions_of(const Comparison& comparison);

std::string render_comparison(const Comparison& comparison);
// `subtitle` names the two runs.
std::string render_comparison_html(const Comparison& comparison, const std::string& subtitle);

}  // namespace lockstep
