#include "extender/cli/draft/image_draft.h"

#include <algorithm>

namespace nodefit::draft {

bool ImageDraft::NeedsNothing() const {
  return std::all_of(platforms.begin(), platforms.end(),
                     [](const auto& each) { return each.second.preferred.empty(); });
}

void ImageDraft::AddPod(const matcher::Platform& platform,
                        const std::vector<const Findings*>& containers, bool trust_hints) {
  const auto [entry, is_first] = platforms.try_emplace(platform);
  PlatformDraft& draft = entry->second;
  Demands required;
  Demands presumed;
  Demands preferred;
  for (const Findings* findings : containers) {
    required =
        Demands::Both(required, findings->DownTo(trust_hints ? Strength::kHint : Strength::kHard));
    presumed = Demands::Both(presumed, findings->DownTo(Strength::kHint));
    preferred = Demands::Both(preferred, findings->DownTo(Strength::kPreference));
    for (const profile::Evidence& each : findings->evidence) draft.findings.Add(each);
    for (const std::string& each : findings->notes) draft.findings.Note(each);
  }
  if (!is_first &&
      (draft.required != required || draft.presumed != presumed || draft.preferred != preferred)) {
    draft.findings.Note(
        "it is run in ways that differ in their needs; only what all need is claimed");
  }
  draft.required = is_first ? required : Demands::Shared(draft.required, required);
  draft.presumed = is_first ? presumed : Demands::Shared(draft.presumed, presumed);
  draft.preferred = is_first ? preferred : Demands::Shared(draft.preferred, preferred);
}

}  // namespace nodefit::draft
