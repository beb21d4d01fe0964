#include "matcher/spec/write.h"

#include <utility>
#include <vector>

namespace nodefit::matcher {
namespace {

doc::Value ExpressionToValue(const Expression& expression) {
  doc::Value value = doc::Value::Map().SetText("op", OpNames()[static_cast<size_t>(expression.op)]);
  if (!expression.values.empty()) value.Set("value", doc::Value::Strings(expression.values));
  if (expression.compares_versions) value.SetText("type", "version");
  return value;
}

doc::Value TermsToValue(const std::vector<Term>& terms) {
  doc::Value list = doc::Value::List();
  for (const Term& term : terms) {
    doc::Value value = doc::Value::Map().SetText("feature", term.typed_feature);
    if (term.expressions) {
      doc::Value expressions = doc::Value::Map();
      for (const Expression& each : *term.expressions)
        expressions.Add(each.element, ExpressionToValue(each));
      value.Set("matchExpressions", std::move(expressions));
    }
    if (term.match_name) value.Set("matchName", ExpressionToValue(*term.match_name));
    list.Append(std::move(value));
  }
  return list;
}

doc::Value RuleToValue(const Rule& rule) {
  doc::Value value = doc::Value::Map()
                         .SetText("name", rule.name)
                         .Set("matchFeatures", TermsToValue(rule.match_features));
  doc::Value any = doc::Value::List();
  for (const std::vector<Term>& entry : rule.match_any) {
    any.Append(doc::Value::Map().Set("matchFeatures", TermsToValue(entry)));
  }
  if (!rule.match_any.empty()) value.Set("matchAny", std::move(any));
  doc::Value vars = doc::Value::Map();
  for (const auto& [name, text] : rule.vars) vars.Add(name, doc::Value::String(text));
  if (!rule.vars.empty()) value.Set("vars", std::move(vars));
  if (rule.vars_template) value.SetText("varsTemplate", rule.vars_template_source);
  return value;
}

}  // namespace

doc::Value SetsToValue(const Spec& spec) {
  doc::Value sets = doc::Value::List();
  for (const CompatibilitySet& set : spec.sets) {
    doc::Value rules = doc::Value::List();
    for (const Rule& rule : set.rules) rules.Append(RuleToValue(rule));
    sets.Append(doc::Value::Map()
                    .SetText("tag", set.tag)
                    .Set("weight", doc::Value::Integer(set.weight))
                    .Set("rules", std::move(rules)));
  }
  return sets;
}

}  // namespace nodefit::matcher
