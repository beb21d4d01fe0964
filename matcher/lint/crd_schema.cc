// The spec parser is lenient about types and capitals, and the CRDs' schema is not. These checks
// keep `lint` from passing a requirement that `kubectl apply` would then refuse.

#include <array>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "matcher/base/text.h"
#include "matcher/doc/reader.h"
#include "matcher/lint/checks.h"
#include "matcher/needs/requirement.h"

namespace nodefit::matcher {
namespace {

class SchemaChecker {
 public:
  explicit SchemaChecker(std::vector<Finding>& findings) : findings_(findings) {}

  void Refuse(doc::Place place, absl::string_view advice) {
    findings_.push_back({Finding::Severity::kError, place,
                         absl::StrCat("the API server would refuse this; ", advice)});
  }

  // `part` is a set, a rule, an entry of matchAny, a term or an expression.
  void CheckPart(const doc::Value& part) {
    constexpr auto kKeys = std::to_array<absl::string_view>(
        {"rules", "weight", "tag", "description", "name", "matchFeatures", "matchAny", "vars",
         "varsTemplate", "feature", "matchExpressions", "matchName", "op", "value", "type"});
    for (const doc::Value& member : part.members()) {
      for (const absl::string_view key : kKeys) {
        if (!absl::EqualsIgnoreCase(key, member.key())) continue;
        if (key != member.key()) Refuse(member.key_place(), absl::StrCat("write ", Quoted(key)));
        if (!member.is_null()) CheckMember(key, member);
      }
    }
  }

 private:
  void CheckMember(absl::string_view key, const doc::Value& member) {
    if (key == "rules" || key == "matchFeatures" || key == "matchAny") {
      for (const doc::Value& item : member.items()) CheckPart(item);
    } else if (key == "matchExpressions") {
      for (const doc::Value& expression : member.members()) CheckExpression(expression);
    } else if (key == "matchName") {
      CheckExpression(member);
    } else if (key == "vars") {
      for (const doc::Value& variable : member.members()) CheckText(variable);
    } else if (key == "weight") {
      if (member.kind() != doc::Value::Kind::kNumber) Refuse(member.place(), "drop the quotes");
    } else if (key != "value") {
      CheckText(member);
    } else if (member.is_scalar()) {
      Refuse(member.place(), absl::StrCat("write [", Quoted(member.text()), "]"));
    } else {
      for (const doc::Value& item : member.items()) CheckText(item);
    }
  }

  void CheckExpression(const doc::Value& expression) {
    if (doc::Field(expression, "op").text().empty()) Refuse(expression.place(), "add an op");
    CheckPart(expression);
  }

  void CheckText(const doc::Value& value) {
    if (value.is_null() || value.kind() == doc::Value::Kind::kString) return;
    Refuse(value.place(), absl::StrCat("write ", Quoted(value.text())));
  }

  std::vector<Finding>& findings_;
};

}  // namespace

void CheckCrdSchema(const doc::Value& object, std::vector<Finding>& findings) {
  SchemaChecker checker(findings);
  if (object["apiVersion"].is_null()) {
    checker.Refuse(object.place(),
                   absl::StrCat("add \"apiVersion: ", kRequirementApiVersion, "\""));
  }
  for (const doc::Value& set : object["spec"]["compatibilities"].items()) checker.CheckPart(set);
}

}  // namespace nodefit::matcher
