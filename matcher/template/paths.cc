#include "matcher/template/syntax.h"
#include "matcher/template/template.h"

namespace nodefit::matcher::tmpl {
namespace {

using Paths = std::vector<std::vector<std::string>>;

void CollectPaths(const Operand& operand, bool dot_is_root, Paths& paths) {
  const bool at_root = operand.kind == Operand::Kind::kDot
                           ? dot_is_root
                           : operand.kind == Operand::Kind::kVariable && operand.slot == 0;
  if (at_root && !operand.fields.empty()) paths.push_back(operand.fields);
  for (const Operand& argument : operand.arguments) CollectPaths(argument, dot_is_root, paths);
}

void CollectPaths(const std::vector<Statement>& statements, bool dot_is_root, Paths& paths) {
  for (const Statement& each : statements) {
    CollectPaths(each.value, dot_is_root, paths);
    CollectPaths(each.body, dot_is_root && each.kind == Statement::Kind::kIf, paths);
    CollectPaths(each.otherwise, dot_is_root, paths);
  }
}

}  // namespace

std::vector<std::vector<std::string>> Template::PathsFromRoot() const {
  Paths paths;
  CollectPaths(syntax_->statements, true, paths);
  return paths;
}

}  // namespace nodefit::matcher::tmpl
