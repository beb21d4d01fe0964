#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "matcher/needs/platform.h"
#include "matcher/needs/reference.h"
#include "matcher/profile/evidence.h"

namespace nodefit::draft {

using profile::Demands;
using profile::Findings;
using profile::Strength;

// Marks the objects that a draft has written, and that a later one may therefore replace.
inline constexpr const char* kDraftedLabel = "nodefit.io/drafted";

// What one platform's nodes must have, probably must, and should. Each includes the one before.
struct PlatformDraft {
  Demands required;
  Demands presumed;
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
  // The names of the objects that earlier drafts of this image have left in the cluster.
  std::set<std::string> earlier_objects;
};

}  // namespace nodefit::draft
