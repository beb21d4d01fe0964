#include "extender/decision/workloads/label_selector.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "re2/re2.h"

namespace nodefit::workloads {
namespace {

// Takes one expression, and the comma after it, from the front of `rest`.
std::optional<decision::Expression> ConsumeExpression(re2::StringPiece& rest) {
  static const LazyRE2 kPresence = {R"(\s*(!?)\s*([\w./-]+)\s*(?:,|$))"};
  static const LazyRE2 kComparison = {R"(\s*([\w./-]+)\s*(==?|!=|<|>)\s*([\w.-]*)\s*(?:,|$))"};
  static const LazyRE2 kSet = {R"(\s*([\w./-]+)\s+(in|notin)\s*\(([\w\s,.-]*)\)\s*(?:,|$))"};
  static const auto* const operators = new std::map<std::string, std::string>{
      {"", "Exists"},  {"!", "DoesNotExist"}, {"=", "In"}, {"==", "In"}, {"in", "In"},
      {"!=", "NotIn"}, {"notin", "NotIn"},    {"<", "Lt"}, {">", "Gt"}};
  std::string key;
  std::string op;
  std::string values;
  if (!RE2::Consume(&rest, *kPresence, &op, &key) &&
      !RE2::Consume(&rest, *kComparison, &key, &op, &values) &&
      !RE2::Consume(&rest, *kSet, &key, &op, &values)) {
    return std::nullopt;
  }
  return decision::Expression{key, operators->at(op),
                              values.empty() ? std::vector<std::string>{""} : SplitList(values)};
}

}  // namespace

absl::StatusOr<LabelSelector> LabelSelector::Parse(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  LabelSelector selector;
  for (re2::StringPiece rest(text.data(), text.size()); !rest.empty();) {
    const std::optional<decision::Expression> expression = ConsumeExpression(rest);
    if (!expression) {
      return absl::InvalidArgumentError(
          absl::StrCat("-l: expected KEY, !KEY, KEY=VALUE, KEY!=VALUE or KEY in (A,B), found ",
                       Quoted({rest.data(), rest.size()})));
    }
    selector.expressions_.push_back(*expression);
  }
  return selector;
}

bool LabelSelector::Selects(const doc::Value& object) const {
  return HoldOnLabels(expressions_, object["metadata"]["labels"]);
}

bool HoldOnLabels(const decision::Expressions& expressions, const doc::Value& labels) {
  return std::ranges::all_of(expressions, [&](const decision::Expression& each) {
    const doc::Value* label = labels.Find(each.key);
    return each.Holds(label != nullptr ? std::optional<absl::string_view>(label->text())
                                       : std::nullopt);
  });
}

}  // namespace nodefit::workloads
