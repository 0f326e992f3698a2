#include "controller/run/redact.h"

#include <fstream>
#include <regex>

#include "common/files.h"
#include "common/units.h"
#include "controller/analysis/finding_table.h"
#include "controller/analysis/glossary.h"
#include "controller/run/public_parts.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

using google::protobuf::FieldDescriptor;

// Gives every number 7, and every text its field's name after a mark.
void fill_every_field(google::protobuf::Message& message, int depth = 0) {
  const auto& type = *message.GetDescriptor();
  const auto& fields = *message.GetReflection();
  for (int place = 0; place < type.field_count() && depth < 6; ++place) {
    const FieldDescriptor* field = type.field(place);
    const bool many = field->is_repeated();
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
      fill_every_field(
          many ? *fields.AddMessage(&message, field) : *fields.MutableMessage(&message, field),
          depth + 1);
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      const std::string text =
          fmt::format("marked.{}.{}", std::string(type.name()), std::string(field->name()));
      many ? fields.AddString(&message, field, text) : fields.SetString(&message, field, text);
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
      many ? fields.AddDouble(&message, field, 7) : fields.SetDouble(&message, field, 7);
    }
  }
}

std::set<std::string> matches_in(const std::string& text, const char* pattern) {
  const std::regex wanted(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), wanted, 1), {}};
}

TEST(Redaction, OnlyTheFieldsThatHoldOurOwnWordsKeepTheirText) {
  pb::Result whole;
  fill_every_field(whole);
  EXPECT_THAT(
      matches_in(redacted(whole).DebugString(), R"(marked\.(\w+\.\w+))"),
      testing::UnorderedElementsAre(
          "BestOptions.options", "Limit.code", "Limit.remedy", "Limit.text", "LimitTrial.change",
          "PathPart.part", "Violation.detail", "Violation.kind", "Violation.seen",
          "Violation.written", "Curve.x_name", "Curve.x_unit", "Curve.y_name", "Curve.y_unit",
          "DeviceFigure.name", "EvidenceEntry.key", "HostInfo.version", "Measurement.headline",
          "Measurement.marks", "Measurement.source", "Measurement.test", "Measurement.unit",
          "ParamsEntry.key", "Result.run_id", "Result.started", "Result.status", "Result.verdict",
          "Result.version", "TestSpec.family", "Verdict.source", "Verdict.verdict"));
}

TEST(Redaction, EveryNumberOfAFigureStays) {
  pb::Result whole;
  fill_every_field(whole);
  const auto numbers = [](const pb::Result& result) {
    const std::string text = result.results(0).DebugString();
    const std::regex number(": 7\n");
    return std::distance(std::sregex_iterator(text.begin(), text.end(), number), {});
  };
  EXPECT_GT(numbers(whole), 100);
  EXPECT_EQ(numbers(redacted(whole)), numbers(whole));
}

TEST(Glossary, HasTheCodeOfEveryCause) {
  for (const CauseWords& cause : kCauses)
    EXPECT_NE(find_term("finding", cause.code), nullptr) << cause.code;
}

TEST(Glossary, ThePageOfTheManualIsMadeFromTheTable) {
  std::string page =
      "# Glossary\n\nThis page is made from the table behind `lockstep explain WORD`, which has "
      "more terms.\n";
  for (const auto& [kind, heading] : {std::pair{"finding", "Findings"}, {"limit", "Limits"}}) {
    page += fmt::format("\n## {}\n\n", heading);
    for (const Term& term : glossary()) {
      if (term.kind == kind)
        page += fmt::format("- `{}`: {} {}\n", term.word, term.meaning, term.advice);
    }
  }
  const std::string path = std::string(source_directory()) + "/docs/glossary.md";
  if (std::getenv("LOCKSTEP_REWRITE") != nullptr)
    std::ofstream(path) << page;  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EQ(read_file(path, kMiB), page) << "run this test with LOCKSTEP_REWRITE=1";
}

TEST(Redaction, KnowsEveryTestOfAProfile) {
  const std::string root = source_directory();
  for (const auto& plan :
       std::filesystem::directory_iterator(root + "/controller/frontends/profile/plans")) {
    for (const std::string& name : matches_in(read_file(plan.path(), kMiB), "\nname = \"(.*)\""))
      EXPECT_TRUE(is_public_test_name(name)) << name;
  }
}

}  // namespace
}  // namespace lockstep
