#pragma once

// The checks behind LintSpec(). Each takes a spec without errors, and adds warnings.

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "matcher/spec/parse.h"

namespace nodefit::matcher {

class Warnings {
 public:
  explicit Warnings(std::vector<Finding>& findings) : findings_(findings) {}

  void Add(doc::Place place, std::string message) {
    findings_.push_back({Finding::Severity::kWarning, place, std::move(message)});
  }

 private:
  std::vector<Finding>& findings_;
};

inline bool SetsVars(const Rule& rule) { return !rule.vars.empty() || rule.vars_template; }

inline doc::Place PlaceOfValue(const Expression& expression, size_t index) {
  const doc::Value& typed = *expression.typed_value;
  return (typed.is_list() ? typed.items()[index] : typed).place();
}

// Names and values that nodes do not publish that way, and what NFD would read differently.
void CheckSpelling(const Term& term, Warnings& warnings);

// A name that is looked for in cpu.cpuid and that NFD spells otherwise. Part of CheckSpelling().
void CheckCpuFlag(const std::string& name, doc::Place place, Warnings& warnings);

// Modules that are sought in only one of NFD's two lists, or under only one of two spellings.
void CheckModuleNames(const CompatibilitySet& set, Warnings& warnings);

// Versions whose major, minor and revision are compared one by one.
void CheckVersionParts(const CompatibilitySet& set, Warnings& warnings);

// Sets that only prepare variables for a later set, and yet make a node fit.
void CheckHelperSets(const Spec& spec, Warnings& warnings);

// What makes a rule's varsTemplate fail on every node.
void CheckTemplate(const Rule& rule, Warnings& warnings);

// Rules that can never match, and rules that always do.
void CheckLogic(const Spec& spec, Warnings& warnings);

// Adds errors, not warnings: what the API server would refuse in a valid requirement object.
void CheckCrdSchema(const doc::Value& object, std::vector<Finding>& findings);

}  // namespace nodefit::matcher
