#pragma once

#include <map>
#include <optional>
#include <string>

#include "matcher/eval/program.h"

namespace nodefit::matcher {

// The feature rule.matched, as the rules so far have made it.
class BackReferences {
 public:
  // Takes note of a rule that has just run, and of what its template made: nothing if that is
  // unknown, in which case it may have set any variable.
  void Add(const Rule& rule, Truth truth, const std::optional<ElementList>& expanded,
           WorkMeter& meter);

  // Unknown if `term` reads a variable that depends on an unknown feature.
  const Feature* For(const Term& term, WorkMeter& meter, Trace* trace);

  const Feature* Pack(WorkMeter& meter, Trace* trace);

 private:
  void Assign(const ElementList& vars, Truth truth, WorkMeter& meter);

  bool exists_ = false;
  std::map<std::string, std::string> values_;
  // Whether each variable is known, and whether those that are not listed are.
  std::map<std::string, bool> known_;
  bool others_known_ = true;
  FeaturePtr packed_;
};

}  // namespace nodefit::matcher
