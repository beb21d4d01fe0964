#pragma once

#include <string>
#include <vector>

#include "extender/cli/draft/drafter.h"
#include "extender/cli/draft/image_draft.h"
#include "matcher/doc/value.h"
#include "matcher/needs/reference.h"

namespace nodefit::draft {

// One spec for all of the image's platforms, in YAML, with the evidence as comments.
std::string SpecText(const ImageDraft& draft);

// ImageRequirements, each starting with "---". A platform gets one for what is required and
// preferred, if anything is, and one for what is presumed. Each of the draft's earlier objects that
// those do not replace is replaced by one that every node fits. So is the whole, if it is empty.
std::string RequirementsText(const ImageDraft& draft);

// A valid object name that depends only on the image's name and on `architecture`, which may be
// empty. Drafting again therefore replaces the object. A platform's first object has this name,
// whatever its strength, and a second one adds "-hints".
std::string NameOfRequirement(const matcher::Reference& image, const std::string& architecture);

// The names that the objects for the draft's platforms can have, whatever it found.
std::vector<std::string> PossibleObjectNames(const ImageDraft& draft);

// What `-o json` prints.
doc::Value DraftsAsValue(const Drafts& drafts);

}  // namespace nodefit::draft
