#include "matcher/doc/selection.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace nodefit::doc {

Selection::Selection(std::initializer_list<absl::string_view> paths) {
  for (const absl::string_view path : paths) Add(path);
}

void Selection::Add(absl::string_view path, const std::vector<std::string>& words) {
  const std::pair<absl::string_view, absl::string_view> step =
      absl::StrSplit(path, absl::MaxSplits('.', 1));
  for (const absl::string_view key : absl::StrSplit(absl::StripSuffix(step.first, "[]"), '|')) {
    const auto known = std::find_if(members_.begin(), members_.end(),
                                    [key](const Selection& each) { return each.key_ == key; });
    const bool is_new = known == members_.end();
    Selection& member = is_new ? members_.emplace_back() : *known;
    member.key_ = std::string(key);
    // A member that two paths want is read whatever it holds.
    member.words_ = is_new && step.second.empty() ? words : std::vector<std::string>();
    member.whole_ |= step.second.empty();
    if (!member.whole_) member.Add(step.second, words);
  }
}

const Selection* Selection::Find(absl::string_view key) const {
  for (const Selection& member : members_) {
    if (member.key_ == key) return &member;
  }
  return nullptr;
}

bool Selection::MayOccurIn(absl::string_view json) const {
  // An escape can spell any word.
  return absl::StrContains(json, '\\') ||
         std::any_of(words_.begin(), words_.end(),
                     [json](const std::string& word) { return absl::StrContains(json, word); });
}

}  // namespace nodefit::doc
