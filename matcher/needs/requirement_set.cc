#include "matcher/needs/requirement_set.h"

#include <algorithm>
#include <set>
#include <utility>

#include "matcher/base/text.h"
#include "matcher/needs/image_pattern.h"

namespace nodefit::matcher {

// The requirements of one namespace, or the cluster's. Patterns are filed under their prefix, the
// text before the first `*`, so a name is compared only with those whose prefix it starts with.
class RequirementSet::Scope {
 public:
  explicit Scope(std::vector<RequirementPtr> requirements)
      : requirements_(std::move(requirements)) {
    std::sort(requirements_.begin(), requirements_.end(),
              [](const RequirementPtr& a, const RequirementPtr& b) { return a->name < b->name; });
    std::set<size_t> lengths;
    for (size_t owner = 0; owner < requirements_.size(); ++owner) {
      for (const absl::string_view pattern : requirements_[owner]->images) {
        const absl::string_view prefix = pattern.substr(0, pattern.find('*'));
        by_prefix_[prefix].push_back({pattern, owner});
        lengths.insert(prefix.size());
      }
    }
    prefix_lengths_.assign(lengths.begin(), lengths.end());
  }

  const std::vector<RequirementPtr>& requirements() const { return requirements_; }

  void AppendMatches(const Spellings& spellings, std::vector<RequirementPtr>& matches) const {
    std::vector<size_t> owners;
    absl::string_view previous;
    for (const absl::string_view spelling : spellings) {
      // Without a digest, they are two pairs.
      if (std::exchange(previous, spelling) == spelling) continue;
      for (const size_t length : prefix_lengths_) {
        if (length > spelling.size()) break;
        const auto found = by_prefix_.find(spelling.substr(0, length));
        if (found == by_prefix_.end()) continue;
        for (const Pattern& pattern : found->second) {
          if (MatchesWildcard(pattern.text, spelling)) owners.push_back(pattern.owner);
        }
      }
    }
    std::sort(owners.begin(), owners.end());
    owners.erase(std::unique(owners.begin(), owners.end()), owners.end());
    for (const size_t owner : owners) matches.push_back(requirements_[owner]);
  }

 private:
  struct Pattern {
    absl::string_view text;
    size_t owner;  // A position in `requirements_`.
  };

  std::vector<RequirementPtr> requirements_;  // They own the text that the views point into.
  absl::flat_hash_map<absl::string_view, std::vector<Pattern>> by_prefix_;
  std::vector<size_t> prefix_lengths_;  // Ascending.
};

void RequirementSet::Replace(const std::string& ns, std::vector<RequirementPtr> requirements) {
  if (requirements.empty()) {
    scopes_.erase(ns);
  } else {
    scopes_[ns] = std::make_shared<const Scope>(std::move(requirements));
  }
}

void RequirementSet::Put(RequirementPtr requirement) {
  const RequirementName name = requirement->name;
  std::vector<RequirementPtr> requirements;
  if (const auto found = scopes_.find(name.ns); found != scopes_.end()) {
    requirements = found->second->requirements();
  }
  std::erase_if(requirements, [&](const RequirementPtr& each) { return each->name == name; });
  requirements.push_back(std::move(requirement));
  Replace(name.ns, std::move(requirements));
}

std::vector<RequirementPtr> RequirementSet::Find(absl::string_view ns,
                                                 const Reference& image) const {
  const auto of_cluster = scopes_.find("");
  const auto of_namespace = ns.empty() ? scopes_.end() : scopes_.find(ns);
  if (of_cluster == scopes_.end() && of_namespace == scopes_.end()) return {};
  const Spellings spellings = SpellingsOf(image);
  std::vector<RequirementPtr> matches;
  for (const auto& scope : {of_cluster, of_namespace}) {
    if (scope != scopes_.end()) scope->second->AppendMatches(spellings, matches);
  }
  return matches;
}

}  // namespace nodefit::matcher
