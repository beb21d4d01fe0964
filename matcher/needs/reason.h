#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace nodefit::matcher {

// Why a node does not fit.
enum class Reason : uint8_t {
  // The node is known to lack something.
  kSpec,
  kPlatform,
  kDeclaredFeature,
  kCapability,
  kInferred,
  // Something about the node is not known.
  kStale,
  kIsolated,
  kUnpublished,
  kUnknownNode,
  kEvaluating,
  kTooCostly,
  // The Pod is held, whatever the node.
  kUnsynced,
  kLookupPending,
  kExamining,
  kLookupFailed,
  kSpecRequired,
  kInvalidAnnotation,
  kDraining,
  kTooManyImages,
};

// For metric labels and JSON output, in the order of the enum.
inline constexpr auto kReasonNames =
    std::to_array({"spec", "platform", "declared_feature", "capability", "inferred", "stale",
                   "isolated", "unpublished", "unknown_node", "evaluating", "too_costly",
                   "unsynced", "lookup_pending", "examining", "lookup_failed", "spec_required",
                   "invalid_annotation", "draining", "too_many_images"});

inline const char* NameOf(Reason reason) { return kReasonNames[static_cast<size_t>(reason)]; }

inline bool IsKnownMismatch(Reason reason) {
  using enum Reason;
  return reason == kSpec || reason == kPlatform || reason == kDeclaredFeature ||
         reason == kCapability || reason == kInferred;
}
// Whether the Pod is held only until nodefit has an answer that it is waiting for.
inline bool PassesByItself(Reason reason) {
  return reason == Reason::kUnsynced || reason == Reason::kLookupPending ||
         reason == Reason::kExamining;
}
// Whether the Pod is held until somebody changes it, its image or the config.
inline bool NeedsAPerson(Reason reason) {
  using enum Reason;
  return reason == kSpecRequired || reason == kInvalidAnnotation || reason == kDraining ||
         reason == kTooManyImages;
}

}  // namespace nodefit::matcher
