#pragma once

// Presents one machine's evaluation.

#include <string>
#include <vector>

#include "extender/cli/host/inventory.h"
#include "matcher/doc/value.h"
#include "matcher/eval/program.h"

namespace nodefit::host {

// In the shape of `nfd compat validate-node --output-json`. What is unknown has `isMatch` false
// and, unlike anything of NFD's, `isUnknown` true.
doc::Value NfdReport(const matcher::Trace& trace);

// A heading, then one row for each expression of the set, with what the machine has.
std::vector<std::vector<std::string>> ReportRows(const matcher::Trace::SetStep& set);

// "yes", "no" or "unknown".
std::string TruthName(matcher::Truth truth);

// One line for each feature that keeps a set from being decided, with the cause.
std::vector<std::string> MissingFacts(const matcher::Trace& trace, const Inventory& inventory);

}  // namespace nodefit::host
