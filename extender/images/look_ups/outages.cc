#include "extender/images/look_ups/outages.h"

#include <algorithm>

#include "extender/registry/oci/trouble.h"

namespace nodefit::images {
namespace {

// The key with a host or a repository in place of its image.
std::string ScopeOf(ImageKey key, const std::string& path) {
  key.reference = {.host = key.reference.host, .path = path};
  return "scope " + key.ToString();
}

}  // namespace

absl::Time Outages::Note(const ImageKey& key, const absl::Status& outcome, absl::Time now) {
  const std::string image = key.ToString();
  const std::string repository = ScopeOf(key, key.reference.path);
  const std::string credential = ScopeOf(key, "");
  const std::string host = "host " + key.reference.host;
  const oci::Trouble trouble = oci::TroubleOf(outcome);
  if (trouble != oci::Trouble::kHost) outages_.erase(host);
  if (trouble == oci::Trouble::kNone) {
    for (const std::string* scope : {&image, &repository, &credential}) outages_.erase(*scope);
    return absl::InfinitePast();
  }

  absl::Time began = now;
  bool is_news = true;
  for (const std::string* scope :
       {&image, &repository, trouble == oci::Trouble::kHost ? &host : &credential}) {
    if (const auto known = outages_.find(*scope); known != outages_.end()) {
      is_news = false;
      known->second.last_seen = now;
      began = std::min(began, known->second.began);
    } else if (is_news) {
      outages_.emplace(*scope, Outage{now, now});
    }
  }
  return began;
}

void Outages::ForgetUnseenSince(absl::Time time) {
  absl::erase_if(outages_, [time](const auto& each) { return each.second.last_seen < time; });
}

}  // namespace nodefit::images
