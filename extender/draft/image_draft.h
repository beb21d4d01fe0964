#pragma once

#include <map>
#include <string>
#include <vector>

#include "extender/draft/evidence.h"
#include "matcher/needs/platform.h"
#include "matcher/needs/reference.h"

namespace nodefit::draft {

// What one platform's nodes must have, and what they should have, which includes the first.
struct PlatformDraft {
  Demands required;
  Demands preferred;
  Findings findings;  // Of all commands, including those that asked for more than was claimed.
};

// What is claimed for one image, in one namespace.
struct ImageDraft {
  bool NeedsNothing() const;

  // Takes in one more way in which the image is run: a Pod, with the findings for each of its
  // containers of this image. The Pod needs what any of them needs, and the draft keeps only what
  // every Pod needs.
  void AddPod(const matcher::Platform& platform, const std::vector<const Findings*>& containers,
              bool trust_hints);

  std::string ns;  // Empty if none was named.
  matcher::Reference reference;
  std::string digest;
  std::map<matcher::Platform, PlatformDraft> platforms;
  bool has_other_platforms = false;  // That were not read, because --platform left them out.
};

}  // namespace nodefit::draft
