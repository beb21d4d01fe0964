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

template <typename Mark>
void Selection::Walk(absl::string_view path, const Mark& mark) {
  const std::pair<absl::string_view, absl::string_view> step =
      absl::StrSplit(path, absl::MaxSplits('.', 1));
  for (const absl::string_view key : absl::StrSplit(absl::StripSuffix(step.first, "[]"), '|')) {
    const auto known = std::find_if(members_.begin(), members_.end(),
                                    [key](const Selection& each) { return each.key_ == key; });
    Selection& member = known == members_.end() ? members_.emplace_back() : *known;
    member.key_ = std::string(key);
    mark(member, step.second.empty());
    member.whole_ |= step.second.empty();
    if (!member.whole_) member.Walk(step.second, mark);
  }
}

void Selection::Add(absl::string_view path, const std::vector<std::string>& words) {
  Walk(path, [&words](Selection& member, bool is_last) {
    // A member that two paths want is read if it holds a word of either, or if either has none.
    if (!words.empty() && (member.wants_tree_ ? !member.words_.empty() : is_last)) {
      member.words_.insert(member.words_.end(), words.begin(), words.end());
    } else {
      member.words_.clear();
    }
    member.wants_tree_ = true;
  });
}

void Selection::AddAsJson(absl::string_view path) {
  Walk(path, [](Selection& member, bool is_last) {
    if (!is_last) member.words_.clear();
    (is_last ? member.wants_json_ : member.wants_tree_) = true;
  });
}

const Selection* Selection::Find(absl::string_view key) const {
  for (const Selection& member : members_) {
    if (member.key_ == key) return &member;
  }
  return nullptr;
}

bool Selection::MayOccurIn(absl::string_view json) const {
  if (!wants_tree_) return false;
  // An escape can spell any word.
  return absl::StrContains(json, '\\') ||
         std::any_of(words_.begin(), words_.end(),
                     [json](const std::string& word) { return absl::StrContains(json, word); });
}

}  // namespace nodefit::doc
