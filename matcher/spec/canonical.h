#pragma once

#include <string>

#include "matcher/spec/spec.h"

namespace nodefit::matcher {

// A text that is equal for two sets exactly when they ask the same of a node and weigh the same.
// It leaves out what only people read: tags, descriptions, rule names, the file's syntax, and the
// order of a term's expressions and of a list of values.
//
// Digests of needs are made from it and may be stored, so it must never change for a given set.
std::string CanonicalText(const CompatibilitySet& set);

}  // namespace nodefit::matcher
