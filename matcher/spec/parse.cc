#include "matcher/spec/parse.h"

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/reader.h"
#include "matcher/spec/pattern.h"

namespace nodefit::matcher {
namespace {

using doc::Field;  // As in NFD, the keys of the schema ignore letter case.
using doc::Value;
using Severity = Finding::Severity;

class SpecParser {
 public:
  SpecReading Parse(const std::vector<Value>& documents) && {
    for (const Value& document : documents) ParseDocument(document);
    if (reading_.spec.sets.empty() && errors_ == 0) {
      Error(documents.empty() ? doc::Place{1, 1} : documents[0].place(),
            "the spec has no compatibility sets");
    }
    return std::move(reading_);
  }

  SpecReading ParseSets(const Value& sets) && {
    for (const Value& set : List(sets)) ParseSet(set);
    return std::move(reading_);
  }

 private:
  static constexpr size_t kMaxFindings = 100;

  void Report(Severity severity, doc::Place place, std::string message) {
    const size_t count = severity == Severity::kError ? ++errors_ : ++warnings_;
    if (count <= kMaxFindings) reading_.findings.push_back({severity, place, std::move(message)});
  }
  void Error(doc::Place place, std::string message) {
    Report(Severity::kError, place, std::move(message));
  }

  // Whether `value` is as `wanted` says. Null passes for an empty value of any kind.
  bool Expect(const Value& value, bool as_wanted, absl::string_view wanted) {
    if (as_wanted || value.is_null()) return true;
    const std::string name = value.key().empty() ? "this" : Printable(value.key());
    Error(value.place(), absl::StrCat(name, " must be ", wanted, ", not ", value.KindName()));
    return false;
  }
  const std::vector<Value>& List(const Value& value) {
    Expect(value, value.is_list(), "a list");
    return value.items();
  }
  std::string Text(const Value& value) {
    Expect(value, value.is_scalar(), "text");
    return value.text();
  }

  // Whether `value` is a map. Reports keys that are not in `keys`, and repeated ones.
  bool CheckMap(const Value& value, const std::vector<absl::string_view>& keys, Severity unknown) {
    if (!Expect(value, value.is_map(), "a map")) return false;
    std::set<std::string> seen;
    for (const Value& member : value.members()) {
      const bool known = std::any_of(keys.begin(), keys.end(), [&](absl::string_view key) {
        return absl::EqualsIgnoreCase(key, member.key());
      });
      if (!known) {
        const bool strayed =
            unknown == Severity::kWarning && absl::StartsWithIgnoreCase(member.key(), "match");
        Report(unknown, member.key_place(),
               absl::StrCat("unknown key ", Quoted(member.key()), "; ",
                            strayed ? "outside a rule it tests nothing, so check its indentation"
                                    : Suggest(member.key(), keys)));
      } else if (!seen.insert(absl::AsciiStrToLower(member.key())).second) {
        Error(member.key_place(), absl::StrCat("repeated key ", Quoted(member.key())));
      }
    }
    return true;
  }

  // The members of a map whose keys the user chooses.
  const std::vector<Value>& UniqueMembers(const Value& value, absl::string_view advice) {
    Expect(value, value.is_map(), "a map");
    std::set<absl::string_view> seen;
    for (const Value& member : value.members()) {
      if (seen.insert(member.key()).second) continue;
      Error(member.key_place(), absl::StrCat("repeated key ", Quoted(member.key()), advice));
    }
    return value.members();
  }

  void ParseDocument(const Value& document) {
    if (!Expect(document, document.is_map(), "a map with version and compatibilities")) return;
    const Value& kind = document["kind"];
    if (kind.text() == "NodeFeatureRule") return ParseRulesAsSets(document, "rules");
    if (kind.text() == "NodeFeatureGroup") return ParseRulesAsSets(document, "featureGroupRules");
    if (!kind.is_null() && Field(document, "compatibilities").is_null()) {
      return Error(kind.place(), absl::StrCat("kind ", Quoted(kind.text()),
                                              " is no spec, NodeFeatureRule or NodeFeatureGroup"));
    }
    CheckMap(document, {"version", "compatibilities"}, Severity::kWarning);
    const Value& version = Field(document, "version");
    if (version.is_null()) {
      Error(document.place(), "version is missing; add \"version: v1alpha1\"");
    } else if (version.text() != "v1alpha1") {
      Error(version.place(),
            absl::StrCat("version ", Quoted(version.text()), " is unknown; expected v1alpha1"));
    }
    const Value& sets = Field(document, "compatibilities");
    for (const Value& set : List(sets)) ParseSet(set);
    if (sets.items().empty() && errors_ == 0) {
      Error(document.place(), "the spec has no compatibility sets under \"compatibilities\"");
    }
  }

  void ParseRulesAsSets(const Value& document, absl::string_view key) {
    const Value& spec = Field(document, "spec");
    CheckMap(spec, {key}, Severity::kWarning);
    const std::vector<Value>& rules = List(Field(spec, key));
    if (rules.empty()) Error(document.place(), absl::StrCat("spec.", key, " has no rules"));
    for (const Value& rule : rules) {
      reading_.spec.sets.push_back({.rules = {ParseRule(rule)}, .place = rule.place()});
    }
  }

  void ParseSet(const Value& value) {
    if (!CheckMap(value, {"rules", "weight", "tag", "description"}, Severity::kWarning)) return;
    CompatibilitySet set{.tag = Text(Field(value, "tag")),
                         .description = Text(Field(value, "description")),
                         .place = value.place()};
    if (const Value& weight = Field(value, "weight"); !weight.is_null()) {
      const std::optional<int64_t> number = ParseDecimal(weight.text());
      if (!number) Error(weight.place(), "weight must be a whole number");
      set.weight = number.value_or(0);
    }
    for (const Value& rule : List(Field(value, "rules"))) set.rules.push_back(ParseRule(rule));
    if (set.rules.empty()) Error(value.place(), "this compatibility set has no rules");
    reading_.spec.sets.push_back(std::move(set));
  }

  Rule ParseRule(const Value& value) {
    // A stray "-" would otherwise be a rule that every node matches.
    if (value.is_null()) Error(value.place(), "this rule is empty");
    CheckMap(value,
             {"name", "matchFeatures", "matchAny", "vars", "varsTemplate", "labels",
              "labelsTemplate", "annotations", "taints", "extendedResources"},
             Severity::kError);
    Rule rule{.name = Text(Field(value, "name")),
              .match_features = ParseTerms(Field(value, "matchFeatures")),
              .place = value.place()};
    for (const Value& entry : List(Field(value, "matchAny"))) {
      if (entry.is_null()) Error(entry.place(), "this matchAny entry is empty");
      CheckMap(entry, {"matchFeatures"}, Severity::kError);
      rule.match_any.push_back(ParseTerms(Field(entry, "matchFeatures")));
    }
    for (const Value& var : UniqueMembers(Field(value, "vars"), "")) {
      rule.vars.emplace_back(var.key(), Text(var));
    }
    if (const Value& source = Field(value, "varsTemplate"); !Text(source).empty()) {
      absl::StatusOr<tmpl::Template> parsed = tmpl::Template::Parse(source.text());
      if (parsed.ok()) {
        rule.vars_template = *std::move(parsed);
        rule.vars_template_source = source.text();
      } else {
        Error(source.place(), absl::StrCat("varsTemplate, ", parsed.status().message()));
      }
    }
    return rule;
  }

  std::vector<Term> ParseTerms(const Value& list) {
    std::vector<Term> terms;
    for (const Value& value : List(list)) {
      if (!CheckMap(value, {"feature", "matchExpressions", "matchName"}, Severity::kError))
        continue;
      const Value& feature = Field(value, "feature");
      Term& term = terms.emplace_back(Term{.feature = absl::AsciiStrToLower(Text(feature)),
                                           .place = (feature.is_null() ? value : feature).place(),
                                           .typed_feature = feature.text()});
      if (const Value& map = Field(value, "matchExpressions"); !map.is_null()) {
        std::vector<Expression> expressions;
        for (const Value& member : UniqueMembers(map, "; use GeLe for a range, or a second term")) {
          expressions.push_back(ParseExpression(member));
          expressions.back().element = member.key();
        }
        term.expressions = MakeUnshared(ExpressionList(std::move(expressions)));
      }
      if (const Value& name = Field(value, "matchName"); !name.is_null()) {
        term.match_name = std::make_shared<const Expression>(ParseExpression(name));
      }
      if (term.feature.empty()) Error(value.place(), "this term names no feature");
    }
    return terms;
  }

  Expression ParseExpression(const Value& value) {
    Expression expression{.place = value.key_place(),
                          .typed_value = std::make_shared<const Value>(Field(value, "value"))};
    if (value.is_null()) {
      // Read as "always", a forgotten expression would match every node.
      Error(value.key_place(), absl::StrCat(Quoted(value.key()),
                                            " has no expression; write {op: Exists}, for example"));
    }
    const size_t errors_before = errors_;
    CheckMap(value, {"op", "value", "type"}, Severity::kError);

    const Value& op = Field(value, "op");
    const std::vector<absl::string_view>& names = OpNames();
    if (const auto found = std::find(names.begin(), names.end(), Text(op)); found != names.end()) {
      expression.op = static_cast<Op>(found - names.begin());
    } else {
      Error(op.place(), absl::StrCat("unknown op ", Quoted(op.text()), "; ",
                                     Suggest(op.text(), {names.begin() + 1, names.end()})));
    }

    const Value& type = Field(value, "type");
    expression.compares_versions = Text(type) == "version";
    if (!type.text().empty() && !expression.compares_versions) {
      Error(type.place(),
            absl::StrCat("unknown type ", Quoted(type.text()), "; the only type is version"));
    }

    const Value& values = *expression.typed_value;
    expression.values.reserve(values.items().size());
    if (values.is_scalar()) {
      expression.values.push_back(values.text());
    } else {
      for (const Value& item : List(values)) {
        if (item.is_null()) Error(item.place(), "this value is null; put it in quotes");
        expression.values.push_back(Text(item));
      }
    }
    if (errors_ == errors_before) {
      PrepareValues(expression, values.is_null() ? expression.place : values.place());
    }
    return expression;
  }

  void PrepareValues(Expression& expression, doc::Place place) {
    const auto has_count = [&](size_t least, size_t most, absl::string_view wanted) {
      const size_t count = expression.values.size();
      if (count >= least && count <= most) return true;
      const absl::string_view name = OpNames()[static_cast<size_t>(expression.op)];
      Error(place, absl::StrCat(name.empty() ? "an expression without op" : name, " takes ", wanted,
                                ", not ", count));
      return false;
    };
    switch (expression.op) {
      case Op::kIn:
      case Op::kNotIn:
      case Op::kInRegexp:
        has_count(1, std::numeric_limits<size_t>::max(), "one value or more");
        if (expression.op == Op::kInRegexp) CompilePatterns(expression, place);
        break;
      case Op::kGt:
      case Op::kGe:
      case Op::kLt:
      case Op::kLe:
        if (has_count(1, 1, "one value")) ParseBounds(expression, place);
        break;
      case Op::kGtLt:
      case Op::kGeLe:
        if (has_count(2, 2, "two values")) ParseBounds(expression, place);
        break;
      default:
        has_count(0, 0, "no values");
    }
  }

  void ParseBounds(Expression& expression, doc::Place place) {
    for (const std::string& text : expression.values) {
      if (expression.compares_versions) {
        const std::optional<Version> version = Version::Parse(text);
        if (!version) return Error(place, absl::StrCat(Quoted(text), " is not a version"));
        expression.bounds.push_back(*version);
      } else if (const std::optional<int64_t> number = ParseDecimal(text)) {
        expression.bounds.push_back({.numbers = {*number}});
      } else {
        return Error(place, absl::StrCat(Quoted(text), " is not a whole number; to compare ",
                                         "versions, add \"type: version\""));
      }
    }
    if (expression.bounds.size() < 2) return;
    const std::strong_ordering order = expression.bounds[0] <=> expression.bounds[1];
    if (std::is_gt(order) || (std::is_eq(order) && !expression.compares_versions)) {
      Error(place, absl::StrCat("the bounds must ascend, but ", Quoted(expression.values[0]),
                                " is not below ", Quoted(expression.values[1])));
    }
  }

  void CompilePatterns(Expression& expression, doc::Place place) {
    for (const std::string& text : expression.values) {
      if (patterns_.size() == kMaxPatterns && !patterns_.contains(text)) {
        return Error(place, absl::StrCat("more than the limit of ", kMaxPatterns, " patterns"));
      }
      std::unique_ptr<const RE2>& pattern = patterns_[text];
      if (pattern == nullptr) pattern = CompilePattern(text);
      if (pattern->error_code() == RE2::ErrorPatternTooLarge) {
        Error(place, absl::StrCat("pattern ", Quoted(text), " needs more than the limit of ",
                                  kMaxPatternBytes >> 10, " KiB"));
      } else if (!pattern->ok()) {
        Error(place,
              absl::StrCat("invalid pattern ", Quoted(text), ": ", Printable(pattern->error())));
      }
      expression.pattern_sizes.push_back(std::max(0, pattern->ProgramSize()));
    }
  }

  SpecReading reading_;
  size_t errors_ = 0;
  size_t warnings_ = 0;
  std::map<std::string, std::unique_ptr<const RE2>> patterns_;
};

Expression WithoutSpelling(Expression expression) {
  expression.place = {};
  expression.typed_value = nullptr;
  return expression;
}

// Drops what only lint reads, and shares what other specs have too, since a cache may hold 10,000.
void Compact(std::vector<Term>& terms) {
  static const auto* const table = new auto(InternTable<ExpressionList>::Create());
  terms.shrink_to_fit();
  for (Term& term : terms) {
    if (term.match_name)
      term.match_name = std::make_shared<const Expression>(WithoutSpelling(*term.match_name));
    if (!term.expressions) continue;
    // Copied before the table is locked, since a worker that drops a spec takes that lock too.
    ExpressionList bare = *term.expressions;
    std::ranges::transform(*term.expressions, bare.begin(), WithoutSpelling);
    term.expressions = (*table)->Intern(bare, [&] { return std::move(bare); });
  }
}

}  // namespace

absl::StatusOr<SpecReading> ReadSpec(std::string bytes, absl::string_view source) {
  if (bytes.size() > kMaxSpecBytes) {
    return doc::ErrorAt(
        source, {},
        absl::StrCat("the spec is larger than the limit of ", kMaxSpecBytes >> 20, " MiB"));
  }
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<Value> documents,
                           doc::ParseObjects(std::move(bytes), source));
  return ReadSpecDocuments(documents);
}

SpecReading ReadSpecDocuments(const std::vector<Value>& documents) {
  return SpecParser().Parse(documents);
}

SpecReading ReadSets(const Value& sets) { return SpecParser().ParseSets(sets); }

absl::StatusOr<Spec> ParseSpec(std::string bytes, absl::string_view source) {
  NODEFIT_ASSIGN_OR_RETURN(SpecReading reading, ReadSpec(std::move(bytes), source));
  for (const Finding& finding : reading.findings) {
    if (finding.severity == Severity::kError) {
      return doc::ErrorAt(source, finding.place, finding.message);
    }
    constexpr size_t kMostKept = 5;
    if (reading.spec.warnings.size() == kMostKept) continue;
    reading.spec.warnings.push_back(
        absl::StrCat(doc::Locate(source, finding.place), ": ", finding.message));
  }
  reading.spec.sets.shrink_to_fit();
  for (CompatibilitySet& set : reading.spec.sets) {
    set.rules.shrink_to_fit();
    for (Rule& rule : set.rules) {
      Compact(rule.match_features);
      for (std::vector<Term>& entry : rule.match_any) Compact(entry);
    }
  }
  return std::move(reading.spec);
}

}  // namespace nodefit::matcher
