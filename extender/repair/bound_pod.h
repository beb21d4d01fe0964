#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "matcher/doc/selection.h"
#include "matcher/doc/value.h"
#include "matcher/lessons/lesson.h"

// What learning and repair read of a Pod that has a node. All times are by the wall clock.
namespace nodefit::repair {

// A container's last run, which did not end well.
struct Failure {
  // Whether it ended before the container could have been healthy, and not by a kill.
  bool is_at_start() const;

  lessons::Death death = lessons::Death::kOther;
  int status = 0;
  int count = 1;                              // How many of its runs in a row may have failed.
  absl::Time began = absl::InfiniteFuture();  // That run, if the status says.
  absl::Duration lasted;
};

struct Container {
  enum class Role : uint8_t { kApplication, kSidecar, kInit };

  // Null if it has none, or has outlived the point at which it would fail at start.
  const Failure* FailureAt(absl::Time now) const;

  std::string name;
  Role role = Role::kApplication;
  lessons::Run run;
  bool is_running = false;
  bool is_ready = false;
  bool has_had_a_long_run = false;  // Of those that have ended, and that its status shows.
  int restarts = 0;
  absl::Time started = absl::InfiniteFuture();  // Its present run, or the one that completed.
  // If it stays as it is. One that has done its job and is not meant to run again counts as
  // healthy.
  absl::Time healthy_at = absl::InfiniteFuture();
  std::optional<Failure> failure;
};

struct Owner {
  std::string api_version;
  std::string kind;
  std::string name;
  std::string uid;
};

struct BoundPod {
  static BoundPod From(const doc::Value& object);
  // Adds all that From() reads.
  static void Select(doc::Selection& fields);

  // Whether its status alone shows that none of its application containers has ever been healthy.
  bool WasNeverHealthy(absl::Time now) const;
  // The earliest that the container's run of failures can have begun.
  absl::Time FailingSince(const Container& container, absl::Time now) const;

  std::string uid;
  std::string resource_version;
  std::string node;
  Owner owner;           // Its controller. Empty for a bare Pod.
  std::string revision;  // Equal for Pods of one template. Empty for a bare Pod.
  absl::Time created = absl::InfinitePast();
  absl::Time started = absl::InfinitePast();  // The earliest time that its status shows.
  absl::Time unready_since = absl::InfiniteFuture();
  bool has_ended = false;
  bool is_being_deleted = false;
  // An emptyDir, an ephemeral volume or a writable hostPath. Empty if it has none.
  std::string local_volume;
  std::vector<std::string> claims;
  std::vector<Container> containers;  // In the order of matcher::PodFacts.
};

// The controller that the object names.
Owner OwnerOf(const doc::Value& object);

}  // namespace nodefit::repair
