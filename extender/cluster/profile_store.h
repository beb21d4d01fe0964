#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/strings/string_view.h"
#include "extender/cluster/optional_store.h"
#include "extender/cluster/profiles.h"
#include "extender/io/system/clock.h"
#include "extender/io/system/failure_monitor.h"

namespace nodefit::cluster {

// Keeps the ImageProfiles. One that cannot be read counts as absent.
class ProfileStore : public OptionalStore<Profiles> {
 public:
  using OptionalStore::OptionalStore;

 private:
  bool Change(Profiles& profiles, absl::string_view json, bool deleted) override;

  FailureMonitor failures_;
};

// Tells from the examiner's Lease whether one is at work. Thread-compatible, except for is_held().
class ExaminerLeaseStore : public kube::Store {
 public:
  ExaminerLeaseStore(const Clock& clock, std::function<void()> on_change)
      : clock_(clock), on_change_(std::move(on_change)) {}

  bool is_held() const { return absl::ToUnixMicros(clock_.Now()) < held_until_micros_; }

  void BeginList() override { is_listed_ = false; }
  void AddListed(absl::string_view json) override;
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;
  bool DoesWithout(const absl::Status& failure) override;

 private:
  void Note(absl::string_view json, bool has_just_changed);
  void HoldUntil(absl::Time time);

  const Clock& clock_;
  const std::function<void()> on_change_;
  bool is_listed_ = false;
  std::atomic<int64_t> held_until_micros_ = 0;
};

}  // namespace nodefit::cluster
