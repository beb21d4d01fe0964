#pragma once

#include <string>

#include "extender/draft/drafter.h"
#include "extender/draft/image_draft.h"
#include "matcher/doc/value.h"
#include "matcher/needs/reference.h"

namespace nodefit::draft {

// One spec for all of the image's platforms, in YAML, with the evidence as comments.
std::string SpecText(const ImageDraft& draft);

// An ImageRequirement for each platform that has needs, each starting with "---". If none has, one
// that every node fits.
std::string RequirementsText(const ImageDraft& draft);

// A valid object name that depends only on the image's name and on `architecture`, which may be
// empty. Drafting again therefore replaces the object.
std::string NameOfRequirement(const matcher::Reference& image, const std::string& architecture);

// What `-o json` prints.
doc::Value DraftsAsValue(const Drafts& drafts);

}  // namespace nodefit::draft
