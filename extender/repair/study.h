#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "extender/decision/needs/pod_needs.h"
#include "extender/repair/fleet_kinds.h"
#include "extender/repair/sightings.h"

namespace nodefit::repair {

// Works out what the cluster's containers teach at one moment. It does no I/O, so `serve` and the
// commands learn alike. It keeps references to its arguments. Thread-compatible.
class Study {
 public:
  // The lessons' JSON stays below this, since a ConfigMap holds 1 MiB.
  static constexpr size_t kMaxBytes = size_t{640} << 10;
  static constexpr absl::Duration kKeepUnusedFor = absl::Hours(30 * 24);

  Study(const Sightings& sightings, const FleetKinds& fleet, absl::Time now)
      : sightings_(sightings), fleet_(fleet), now_(now) {}

  // Returns `lessons` as they should be now; unchanged if there is nothing to learn. `needs_of`
  // says what is known of a Pod's images.
  std::vector<lessons::Lesson> Revise(
      std::vector<lessons::Lesson> lessons,
      absl::FunctionRef<decision::PodNeeds(const decision::Pod&)> needs_of);

  // A node that `exclusion` covers and on which the run is healthy; or null.
  const std::string* HealthyNodeAmong(const lessons::Run& run, const lessons::Exclusion& exclusion);

  // When the answers so far may change although no Pod does.
  absl::Time next_change() const { return next_change_; }
  // How many lessons Revise() had no room for.
  size_t left_out() const { return left_out_; }

 private:
  // How a run fares on one kind of node, in one revision.
  struct Record {
    lessons::KindPtr kind;
    Id revision;
    const std::string* healthy_node = nullptr;
    // Only a file may lack such a time, which is then InfinitePast().
    std::set<absl::Time> healthy_starts;
    bool has_hopeful = false;     // A container is Ready, and has never failed.
    std::map<int, int> failures;  // Those at start, by status.
  };
  using Records = std::vector<Record>;
  using Lessons = std::vector<lessons::Lesson>;

  const Records& RecordsOf(const lessons::Run& run);
  std::optional<lessons::Lesson> LessonFrom(const CrashedPod& crashed, const Container& container);
  std::optional<lessons::Exclusion> ExclusionByComparison(const CrashedPod& crashed,
                                                          const Container& container,
                                                          const lessons::KindPtr& kind);
  void NoteBetterNode(lessons::Lesson& lesson);
  void WithdrawDisproved(Lessons& lessons);
  bool FailsOnTheBestKindToo(const lessons::Lesson& lesson);
  std::optional<bool> MayUseOneOf(const lessons::Run& run,
                                  const std::set<const lessons::Kind*>& kinds) const;
  void MarkDormant(const std::vector<lessons::Lesson*>& tried);
  void Trim(Lessons& lessons);

  const Sightings& sightings_;
  const FleetKinds& fleet_;
  const absl::Time now_;
  std::map<lessons::Run, Records> records_;
  absl::Time next_change_ = absl::InfiniteFuture();
  size_t left_out_ = 0;
};

// What a death that points at the node by itself speaks against. Nothing for any other, or if too
// little is known of the node.
std::optional<lessons::Exclusion> ExclusionByDeath(lessons::Death death,
                                                   const lessons::KindPtr& kind);

}  // namespace nodefit::repair
