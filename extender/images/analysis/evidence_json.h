#pragma once

#include <optional>

#include "extender/images/analysis/evidence.h"
#include "matcher/doc/value.h"

namespace nodefit::analysis {

// The form in which `-o json` prints these and the cache keeps them; docs/reference/draft.md
// describes it.
doc::Value DemandsAsValue(const Demands& demands);
doc::Value FindingsAsValue(const Findings& findings);

// Gives nothing unless FindingsAsValue() could have made `value`.
std::optional<Findings> FindingsFromValue(const doc::Value& value);

}  // namespace nodefit::analysis
