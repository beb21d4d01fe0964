#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "extender/scheduler/verbs.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::scheduler {

// Preemption skips filter, so without this the scheduler evicts from nodes that the Pod then
// cannot use.
absl::Status Verbs::Preempt(absl::string_view body, const cluster::View& view, std::string& reply) {
  using doc::Value;
  NODEFIT_ASSIGN_OR_RETURN(const PreemptRequest request,
                           PreemptRequest::Parse(body, PodFields(view)));
  const decision::Pod pod = decision::Pod::From(request.pod, view);
  // A Pod that is refused here cannot be woken, so it does not wait for its tags. Filter checks
  // them before it is placed.
  const decision::Decision decision = Decide(pod, view);
  if (decision.hold() == matcher::Reason::kLookupPending && decision.any_enforced() &&
      observer_.PutOffPreempt(decision)) {
    return absl::OkStatus();
  }

  Value kept = Value::Map();
  matcher::Bitmap slots(view.index->pages().size());
  for (const PreemptRequest::Candidate& candidate : request.candidates) {
    const matcher::Slot slot = view.index->Find(candidate.node);
    if (!decision.Passes(slot)) continue;
    if (slot != matcher::kNoSlot) slots[slot / matcher::kSlotsPerPage] |= matcher::BitOf(slot);
    Value victims = Value::List();
    for (const std::string& uid : candidate.victim_uids) {
      victims.Append(Value::Map().SetText("UID", uid));
    }
    kept.Add(candidate.node,
             Value::Map()
                 .Set("Pods", std::move(victims))
                 .Set("NumPDBViolations", Value::Integer(candidate.pdb_violations)));
  }
  if (!kept.members().empty()) {
    const std::optional<bool> may_preempt = observer_.MayPreempt(pod, slots);
    if (!may_preempt) return absl::OkStatus();
    if (!*may_preempt) kept = Value::Map();
  } else if (!request.candidates.empty()) {
    observer_.PreemptRefused(pod, decision, view.index->Find(request.candidates.front().node));
  }
  reply = doc::ToJson(Value::Map().Set("NodeNameToMetaVictims", std::move(kept)));
  return absl::OkStatus();
}

}  // namespace nodefit::scheduler
