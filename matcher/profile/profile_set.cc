#include "matcher/profile/profile_set.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace nodefit::profile {
namespace {

void Release(std::string& text) { std::string().swap(text); }

absl::Time SeenIn(const Profile& profile, absl::string_view key) {
  return std::ranges::find_if(profile.look_ups,
                              [key](const LookUpRecord& each) { return each.key == key; })
      ->seen;
}

}  // namespace

bool ProfileSet::Put(Profile profile) {
  Release(profile.image);
  Release(profile.platform);
  for (LookUpRecord& each : profile.look_ups) Release(each.entry);
  if (const Profile* known = Find(profile.digest); known != nullptr && *known == profile)
    return false;
  Erase(profile.digest);
  const ProfilePtr added = std::make_shared<const Profile>(std::move(profile));
  by_digest_.emplace(added->digest, added);
  for (const LookUpRecord& each : added->look_ups) {
    // While a tag moves, its old profile and its new one both have a record.
    if (const Profile* rival = WithRecord(each.key); rival && SeenIn(*rival, each.key) > each.seen)
      continue;
    by_record_.erase(each.key);
    by_record_.emplace(each.key, added.get());
  }
  std::set<std::string> names;
  for (const ExaminedCommand& command : added->commands) {
    for (const std::string& name : command.id.scope.variables) {
      if (!variables_->contains(name)) names.insert(name);
    }
  }
  if (!names.empty()) {
    names.insert(variables_->begin(), variables_->end());
    variables_ = std::make_shared<const std::set<std::string>>(std::move(names));
  }
  return true;
}

bool ProfileSet::Erase(absl::string_view digest) {
  const auto found = by_digest_.find(digest);
  if (found == by_digest_.end()) return false;
  for (const LookUpRecord& each : found->second->look_ups) {
    if (WithRecord(each.key) == found->second.get()) by_record_.erase(each.key);
  }
  by_digest_.erase(found);
  return true;
}

const Profile* ProfileSet::Find(absl::string_view digest) const {
  const auto found = by_digest_.find(digest);
  return found != by_digest_.end() ? found->second.get() : nullptr;
}

const Profile* ProfileSet::WithRecord(absl::string_view key) const {
  const auto found = by_record_.find(key);
  return found != by_record_.end() ? found->second : nullptr;
}

}  // namespace nodefit::profile
