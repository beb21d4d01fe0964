#pragma once

#include <optional>

#include "matcher/doc/value.h"
#include "matcher/profile/evidence.h"

namespace nodefit::profile {

// The form in which `-o json` prints these and the cache keeps them; docs/reference/draft.md
// describes it.
doc::Value DemandsAsValue(const Demands& demands);
doc::Value EvidenceAsValue(const Evidence& evidence);
doc::Value FindingsAsValue(const Findings& findings);

// These two pass over what they do not know. Texts are made printable, and cut to `limit`.
Demands DemandsFromValue(const doc::Value& value);
std::optional<Evidence> EvidenceFromValue(const doc::Value& value, size_t limit);

// Gives nothing unless FindingsAsValue() could have made `value`.
std::optional<Findings> FindingsFromValue(const doc::Value& value);

}  // namespace nodefit::profile
