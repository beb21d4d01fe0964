#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "matcher/base/intern_table.h"
#include "matcher/doc/value.h"
#include "matcher/features/version.h"
#include "matcher/template/template.h"

namespace nodefit::matcher {

enum class Op : uint8_t {
  kAny,
  kExists,
  kDoesNotExist,
  kIn,
  kNotIn,
  kInRegexp,
  kGt,
  kGe,
  kLt,
  kLe,
  kGtLt,
  kGeLe,
  kIsTrue,
  kIsFalse,
};

// Each Op as a spec spells it, in the order of the enum.
const std::vector<absl::string_view>& OpNames();

// A test of one element, or of element names.
struct Expression {
  std::string element;  // Empty for matchName.
  Op op = Op::kAny;
  std::vector<std::string> values;
  bool compares_versions = false;
  // The values of a comparison. An integer is held as a version's first number.
  std::vector<Version> bounds;
  // For InRegexp, how many instructions each value compiles to.
  std::vector<size_t> pattern_sizes;
  // Only lint reads these two, so ParseSpec() leaves them empty.
  doc::Place place;
  // `value` as the file has it: quoted or not, a list or not.
  std::shared_ptr<const doc::Value> typed_value;
};

// A term's matchExpressions. Most specs ask for the same few things, so ParseSpec() makes equal
// lists one object.
struct ExpressionList : Internable<ExpressionList>, std::vector<Expression> {
  explicit ExpressionList(std::vector<Expression> all);

  // Whether they ask the same, in the same order.
  bool operator==(const ExpressionList& other) const;
};

struct Term {
  std::string feature;                           // Lower-cased.
  InternedPtr<ExpressionList> expressions;       // Null if it has no matchExpressions.
  std::shared_ptr<const Expression> match_name;  // Few terms have one, so it is kept apart.
  doc::Place place;
  std::string typed_feature;  // With its capitals, which NFD keeps for templates.
  // The position of `feature` in Program::features(), once it is part of a Program. A term on
  // rule.matched has none.
  std::optional<uint32_t> input;
};

struct Rule {
  std::string name;
  std::vector<Term> match_features;
  std::vector<std::vector<Term>> match_any;
  std::vector<std::pair<std::string, std::string>> vars;
  std::optional<tmpl::Template> vars_template;
  std::string vars_template_source;
  doc::Place place;
};

struct CompatibilitySet {
  std::vector<Rule> rules;
  int64_t weight = 0;
  std::string tag;
  std::string description;
  doc::Place place;
};

// What an image needs. A node meets it when all the rules of some set match.
struct Spec {
  std::vector<CompatibilitySet> sets;
  // The first few things in the file that were passed over, as "SOURCE:LINE:COLUMN: cause".
  std::vector<std::string> warnings;
};

}  // namespace nodefit::matcher
