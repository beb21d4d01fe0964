#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "matcher/doc/selection.h"
#include "matcher/doc/value.h"

namespace nodefit::decision {

// A container is *healthy* once it has been Ready for this long without a restart.
inline constexpr absl::Duration kHealthyAfter = absl::Minutes(2);

// What the kubelet reports of one container.
struct ContainerState {
  // One for each of the Pod's containers, and then for each init container.
  static std::vector<ContainerState> AllOf(const doc::Value& pod);
  // Adds all that AllOf() reads.
  static void Select(doc::Selection& fields);

  bool operator==(const ContainerState& other) const = default;

  std::string digest;    // Of the image that it runs, an index's or a manifest's. Empty if unknown.
  bool crashes = false;  // Its last run failed, and it is not Ready now.
  absl::Time healthy_at = absl::InfiniteFuture();  // By the wall clock, if it stays as it is.
};

struct ContainerRef {
  const doc::Value& spec;
  const doc::Value& status;  // Null if the kubelet has reported none.
  bool is_init;
  ContainerState state;
};

// Visits each of the Pod's containers, and then each init container.
void ForEachContainer(const doc::Value& pod, absl::FunctionRef<void(const ContainerRef&)> visit);

}  // namespace nodefit::decision
