#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "matcher/profile/evidence.h"

namespace nodefit::draft {

using profile::Demands;
using profile::Evidence;

// YAML is written as text here, because a document tree has no place for comments.

// "# TEXT" and a newline. Nothing in `text` can end the comment or make the file unreadable.
std::string Comment(absl::string_view text);

// `yaml` with two spaces before each line.
std::string Indented(absl::string_view yaml);

// The items of a `rules` list that hold a node to `demands`, each under the evidence for it. Empty
// if the demands are.
std::string RulesFor(const Demands& demands, const std::vector<Evidence>& evidence);

// Items of a `rules` list that every node meets, even one that has published no features.
std::string RulesForAnyNode();

// A set that no node matches, and that must come before any whose demands have this limit on the
// page size.
std::string PageSizeProbeSet(uint32_t max_page_size);

}  // namespace nodefit::draft
