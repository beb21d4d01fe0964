#pragma once

#include <atomic>
#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "extender/cluster/source.h"
#include "extender/control/controller.h"
#include "extender/io/kube/watch.h"
#include "extender/io/system/failure_monitor.h"
#include "extender/rollout/isolation.h"

namespace nodefit::rollout {

// Keeps the index's isolated pools equal to the ConfigMap's, and adds a pool to both when too many
// of its nodes are stale. Every replica runs one; the ConfigMap's version settles their races.
class IsolationMonitor : public control::Controller, private kube::Store {
 public:
  // Tries once, briefly, to read the state. On return the Views reflect it or, if it could not be
  // read, treat every pool as isolated until it can.
  IsolationMonitor(const control::Context& context, cluster::Source& source);

 private:
  // The watch only says when to read the state.
  void BeginList() override {}
  void AddListed(absl::string_view /*json*/) override {}
  void CommitList() override { NoteChange(); }
  void Apply(absl::string_view /*json*/, bool /*deleted*/) override { NoteChange(); }
  bool DoesWithout(const absl::Status& /*failure*/) override {
    Poke();
    return false;
  }
  void NoteChange();

  absl::Duration Reconcile() override;
  bool MustKeepReading(const cluster::View& view);
  void Settle(const StateStore& store);
  std::optional<StateStore::Stored> Read(const StateStore& store, absl::Duration timeout);
  bool MayJudge(const cluster::View& view) const;
  State Judge(const State& state, const cluster::View& view);
  absl::Status DropRecovered(Reports& reports, const config::Config& config);
  // Returns whether what `next` adds should hold in this replica.
  bool Save(const StateStore& store, const StateStore::Stored& stored, const State& next);
  void Apply(const State& state);
  void WarnIfNothingIsDeclared(const cluster::View& view);

  const control::Context context_;
  cluster::Source& source_;
  metrics::Gauge& isolated_count_;
  metrics::Gauge& state_healthy_;

  std::optional<std::set<std::string>> isolated_;  // Nothing until the state has been read.
  State unsaved_;  // Isolations that hold here although they could not be written.
  bool has_acknowledgements_ = false;  // They end when their nodes recover.
  FailureMonitor read_failures_;
  FailureMonitor write_failures_;
  absl::Time last_fault_ = absl::InfinitePast();
  absl::Time next_list_ = absl::InfinitePast();
  absl::Time next_pass_ = absl::InfinitePast();
  bool storage_settled_ = false;
  std::atomic<bool> state_changed_ = false;
  std::string watched_path_;
  std::optional<kube::Watch> watch_;  // Last, so that it ends first.
};

}  // namespace nodefit::rollout
