#pragma once

// Finds what an API server left out of an object. No I/O.

#include <set>
#include <string>
#include <vector>

#include "matcher/doc/value.h"

namespace nodefit::doctor {

struct Field {
  std::string path;         // Such as "spec.containers[0].restartPolicyRules".
  const doc::Value* value;  // In the object that was sent.
};

struct Omissions {
  std::vector<Field> dropped;  // Each the outermost field that is missing.
  // A missing `false` or 0 may have been dropped, or only left out as the default.
  std::vector<Field> zeros;
};

// Only presence counts, so defaults, respelt values and what admission adds raise no alarm.
Omissions FindOmissions(const doc::Value& sent, const doc::Value& stored);

// `object` with `true` or 1 in place of those of its values.
doc::Value WithNonZero(const doc::Value& object, const std::set<const doc::Value*>& zeros);

}  // namespace nodefit::doctor
