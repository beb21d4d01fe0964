#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "extender/cluster/requirement_file.h"
#include "extender/cluster/requirement_table.h"
#include "extender/io/kube/reflector.h"
#include "extender/io/metrics/registry.h"
#include "extender/io/system/pacing.h"

namespace nodefit::cluster {

// Passes a Reflector's objects of one of the two requirement kinds to a RequirementTable, and keeps
// the last list in a file.
//
// The CRDs and the right to read them are optional, so a 404 or 403, a *refusal*, can mean that
// there are none to be had. But an API server that is starting refuses too. So a refusal is
// believed at once only if nothing is lost by it and the server is seen to be up, and
// otherwise once it has lasted for a minute.
//
// Thread-compatible, except that any thread may call knowledge(), and one other thread Save().
class RequirementStore : public kube::Store {
 public:
  // The stores of both kinds share one, which lets them report a missing CRD or right once.
  struct Shared {
    RequirementTable& table;
    std::function<void()> on_change;
    std::function<bool()> server_is_up;  // Whether it serves other resources at present.
    std::function<absl::Time()> clock = SteadyNow;
    std::atomic<int> stores_doing_without = 0;
  };

  // What the table's objects of this kind stand for.
  enum class Knowledge : uint8_t {
    kNothing,      // Any Pod may have needs that are not known.
    kSavedList,    // The list of an earlier run.
    kLiveList,     // The API server's.
    kNoneToBeHad,  // The CRD or the right is missing.
  };

  RequirementStore(bool cluster_wide, Shared& shared, metrics::Registry& registry);

  const char* resource() const {
    return cluster_wide_ ? kClusterRequirementsResource : kRequirementsResource;
  }
  Knowledge knowledge() const { return knowledge_; }

  // Starts from the list in `file`, if it has a usable one. REQUIRES: nothing has been listed.
  void KeepIn(RequirementFile file);
  // Brings that file up to date. Does nothing until the API server has answered.
  absl::Status Save();

  void BeginList() override;
  void AddListed(absl::string_view json) override;
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;
  bool DoesWithout(const absl::Status& failure) override;
  bool WantsList() override { return shared_.table.WantsList(cluster_wide_); }

 private:
  // Notes a refusal, and returns whether it is to be believed by now.
  bool BelievesRefusal();

  const bool cluster_wide_;
  Shared& shared_;
  metrics::Gauge& readable_;
  std::set<matcher::RequirementName> listed_;  // In the list that is under way.
  bool server_was_up_ = false;                 // When that list began.
  absl::Time refused_since_ = absl::InfiniteFuture();
  std::atomic<Knowledge> knowledge_ = Knowledge::kNothing;
  std::optional<RequirementFile> file_;
  std::shared_ptr<const matcher::RequirementSet> saved_;  // What was in force at the last Save().
};

}  // namespace nodefit::cluster
