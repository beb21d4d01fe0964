#include "matcher/eval/template_vars.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::matcher {
namespace {

using tmpl::Datum;

// Gathers the elements that one term matched, as NFD shows them to a template.
class MatchedElements {
 public:
  MatchedElements(const Trace::TermStep& step, WorkMeter& meter)
      : term_(*step.term), feature_(*step.feature), meter_(meter), tester_(term_, meter) {}

  std::vector<Datum> Gather() && {
    if (term_.expressions) ByExpressions(*term_.expressions);
    if (term_.match_name) ByName(*term_.match_name);
    return std::move(elements_);
  }

 private:
  void ByExpressions(const std::vector<Expression>& expressions) {
    const size_t first = elements_.size();
    const bool all_hold =
        std::all_of(expressions.begin(), expressions.end(),
                    [&](const auto& each) { return tester_.HoldsForElements(each, feature_); });
    for (const Expression& expression : expressions) {
      if (!all_hold) break;
      if (feature_.has_flags() && tester_.HoldsForFlags(expression, feature_.flags())) {
        Add({{"Name", Datum::String(expression.element)}});
      }
      const Feature::Elements attributes = feature_.attributes();
      if (feature_.has_attributes() && tester_.HoldsForAttributes(expression, attributes)) {
        AddAttribute(expression.element, attributes.Get(expression.element));
      }
    }
    SortByName(first);
    for (size_t i = 0; i < feature_.instance_count() && !meter_.exhausted(); ++i) {
      if (tester_.AllHoldForInstance(feature_.instance(i))) AddInstance(feature_.instance(i));
    }
  }

  void ByName(const Expression& expression) {
    const size_t first = elements_.size();
    for (const size_t i : Named(expression, feature_.flags())) {
      Add({{"Name", Datum::String(feature_.flags().name(i))}});
    }
    for (const size_t i : Named(expression, feature_.attributes())) {
      AddAttribute(feature_.attributes().name(i), feature_.attributes().value(i));
    }
    SortByName(first);
    for (size_t i = 0; i < feature_.instance_count() && meter_.Spend(1); ++i) {
      if (!Named(expression, feature_.instance(i)).empty()) AddInstance(feature_.instance(i));
    }
  }

  std::vector<size_t> Named(const Expression& expression, const Feature::Elements& elements) const {
    std::vector<size_t> indexes;
    for (size_t i = 0; i < elements.size() && !meter_.exhausted(); ++i) {
      if (tester_.HoldsForValue(expression, elements.name(i))) indexes.push_back(i);
    }
    return indexes;
  }

  void AddAttribute(absl::string_view name, absl::string_view value) {
    Add({{"Name", Datum::String(name)}, {"Value", Datum::String(value)}});
  }
  void AddInstance(const Feature::Elements& instance) {
    std::map<std::string, Datum> members;
    for (size_t i = 0; i < instance.size(); ++i) {
      members.emplace(instance.name(i), Datum::String(instance.value(i)));
    }
    Add(members);
  }
  // Charged by size, so that the meter bounds memory too.
  void Add(const std::map<std::string, Datum>& members) {
    constexpr size_t kStepsPerMember = 64;
    meter_.Spend(kStepsPerMember);
    for (const auto& [name, value] : members) {
      meter_.Spend(kStepsPerMember + name.size() + value.text().size());
    }
    if (!meter_.exhausted()) elements_.push_back(Datum::Map(members));
  }
  void SortByName(size_t first) {
    std::stable_sort(elements_.begin() + first, elements_.end(),
                     [](const Datum& a, const Datum& b) {
                       return a.Find("Name")->text() < b.Find("Name")->text();
                     });
  }

  const Term& term_;
  const Feature& feature_;
  WorkMeter& meter_;
  ExpressionTester tester_;
  std::vector<Datum> elements_;
};

// {DOMAIN: {FEATURE: [ELEMENT]}}. A feature typed with capitals is there under both spellings.
Datum TemplateData(const std::vector<Trace::TermStep>& steps, WorkMeter& meter) {
  std::map<std::string, std::map<std::string, std::vector<Datum>>> lists;
  for (const Trace::TermStep& step : steps) {
    const std::vector<Datum> elements = MatchedElements(step, meter).Gather();
    const auto add = [&](const std::string& feature) {
      meter.Spend(feature.size());
      const std::pair<std::string, std::string> name =
          absl::StrSplit(feature, absl::MaxSplits('.', 1));
      std::vector<Datum>& list = lists[name.first][name.second];
      list.insert(list.end(), elements.begin(), elements.end());
    };
    add(step.term->feature);
    if (step.term->typed_feature != step.term->feature) add(step.term->typed_feature);
  }
  std::map<std::string, Datum> domains;
  for (const auto& [domain, features] : lists) {
    std::map<std::string, Datum> members;
    for (const auto& [name, list] : features) members.emplace(name, Datum::List(list));
    domains.emplace(domain, Datum::Map(members));
  }
  return Datum::Map(domains);
}

}  // namespace

absl::StatusOr<ElementList> ExpandVars(const tmpl::Template& source,
                                       const std::vector<Trace::TermStep>& steps,
                                       WorkMeter& meter) {
  const auto spend = [&meter](size_t count) { return meter.Spend(count); };
  NODEFIT_ASSIGN_OR_RETURN(const std::string output,
                           source.Execute(TemplateData(steps, meter), spend));
  meter.Spend(output.size());
  ElementList vars;
  for (absl::string_view line : absl::StrSplit(output, '\n', absl::SkipWhitespace())) {
    line = absl::StripAsciiWhitespace(line);
    const size_t equals = line.find('=');
    if (equals == absl::string_view::npos) {
      return absl::InvalidArgumentError(
          absl::StrCat("the output ", Quoted(line), " is not KEY=VALUE"));
    }
    vars.emplace_back(line.substr(0, equals), line.substr(equals + 1));
  }
  return vars;
}

}  // namespace nodefit::matcher
