#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "extender/cluster/requirement_table.h"
#include "extender/control/controller.h"
#include "extender/control/write_log.h"

namespace nodefit::monitors {

// Writes the status of ImageRequirements and ClusterImageRequirements, and gives a Warning Event to
// each whose spec turns out not to be in force.
//
// An object's *verdict* is all of its status but the count of fitting nodes. A verdict that is out
// of date is written at once. Counts follow the nodes, so they are brought up to date more slowly,
// by passes over all objects.
//
// Every replica does this. They do not fight: a write names the version of the object that it is
// based on, and a replica leaves a status alone for a long while if another has changed it and its
// own opinion has not changed.
class RequirementStatusWriter : public control::Controller {
 public:
  // `table` must outlive this object.
  RequirementStatusWriter(const control::Context& context, cluster::RequirementTable& table);

 private:
  using Record = cluster::RequirementTable::Record;

  // What this replica remembers of its dealings with one object.
  struct History {
    std::string uid;
    // Its opinion when it last wrote the status or found it right.
    cluster::RequirementStatus opinion;
    absl::Time overruled_at = absl::InfiniteFuture();
    // The resourceVersion that it last wrote over. Until the watch brings the next, it waits.
    std::string replaced_version;
    int failures = 0;
    absl::Time retry_at = absl::InfinitePast();
  };

  absl::Duration Reconcile() override;
  // Lists the objects to look at. Returns when a pass is due that cannot begin yet.
  absl::Time Plan(absl::Time now, const matcher::Snapshot& index);
  // Works on that list for a moment, and returns how long to rest.
  absl::Duration TakeTurn(const matcher::Snapshot& index);
  // Returns whether it called the API server.
  bool Correct(const matcher::RequirementName& name, const matcher::Snapshot& index);
  // Nothing if that takes too much work.
  std::optional<int64_t> CountFitting(const matcher::Requirement& requirement,
                                      const matcher::Snapshot& index);
  void WarnIfNewlyIgnored(const Record& record);
  void Write(const Record& record, const cluster::RequirementStatus& status, History& history);

  const control::Context context_;
  cluster::RequirementTable& table_;
  control::WriteLog writes_;

  uint64_t planned_version_ = 0;  // Of the table.
  absl::Time planned_at_ = absl::InfinitePast();
  std::deque<matcher::RequirementName> stale_verdicts_;
  std::deque<matcher::RequirementName> rest_of_pass_;
  absl::Time next_turn_ = absl::InfinitePast();
  absl::Time next_pass_ = absl::InfinitePast();
  std::pair<uint64_t, uint64_t> passed_versions_;  // Of the table and the index, at the last pass.
  bool some_status_is_wrong_ = false;
  std::map<matcher::RequirementName, History> histories_;
  // By the key of their check, for one version of the index.
  absl::flat_hash_map<std::string, std::optional<int64_t>> counts_;
  uint64_t counted_version_ = 0;
};

}  // namespace nodefit::monitors
