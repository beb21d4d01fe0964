#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "extender/io/system/log.h"
#include "extender/scheduler/copy_short.h"
#include "extender/scheduler/verbs.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::scheduler {
namespace {

// Replaces `reply` with `start` and the nodes at `positions`, as the items of a JSON list.
void WriteNodes(absl::string_view start, const OfferedNodes& nodes,
                absl::Span<const uint32_t> positions, std::string& reply) {
  size_t bytes = start.size();
  for (const uint32_t position : positions) bytes += nodes.json(position).size() + 1;
  reply.resize(bytes);
  char* out = CopyShort(start, reply.data());
  for (const uint32_t position : positions) {
    out = CopyShort(nodes.json(position), out);
    *out++ = ',';
  }
  if (!positions.empty()) reply.pop_back();
}

void AppendReasons(const OfferedNodes& nodes, const std::vector<matcher::Slot>& slots,
                   const decision::Decision& decision, std::string& reply) {
  std::map<decision::Decision::Cause, std::string> json_of_cause;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const decision::Decision::Cause cause = decision.CauseOf(slots[i]);
    std::string& json = json_of_cause[cause];
    if (json.empty()) doc::AppendJsonString(decision.Describe(cause), json);
    if (i != 0) reply += ',';
    doc::AppendJsonString(nodes.name(i), reply);
    reply.append(":").append(json);
  }
}

void LogAudit(const decision::Pod& pod, const decision::Decision& decision,
              const std::vector<matcher::Slot>& slots) {
  // Under Enforce the Pod would only have waited for this.
  if (decision.hold() && PassesByItself(*decision.hold())) return;
  size_t audited = 0;
  matcher::Slot first = matcher::kNoSlot;
  for (const matcher::Slot slot : slots) {
    if (!decision.Fits(slot) && decision.Passes(slot) && audited++ == 0) first = slot;
  }
  if (audited == 0) return;
  Log(LogLevel::kInfo, "audit: nodes would have been rejected",
      {{"pod", pod.ns + "/" + pod.name},
       {"offered", slots.size()},
       {"rejected", audited},
       {"reason", decision.Describe(decision.CauseOf(first))}});
}

}  // namespace

absl::Status Verbs::Filter(absl::string_view body, const cluster::View& view, std::string& reply) {
  NODEFIT_ASSIGN_OR_RETURN(ReplicaMemo::Ruling* const ruling,
                           RuleOn(body, view, /*being_placed=*/true));
  const decision::Pod& pod = ruling->pod;
  decision::Decision& decision = ruling->decision;
  // A pool in Audit mode takes a held Pod too. Holding it for its tags or a profile would send it
  // there, past the nodes that fit.
  if (ruling->tags != decision::Tags::kAsCached && decision.hold() &&
      PassesByItself(*decision.hold()) && matcher::HasMore(decision.passing(), {})) {
    decision = Decide(pod, view);
  }
  if (decision.hold() == matcher::Reason::kLookupPending && decision.any_enforced() &&
      observer_.PutOffFilter(decision)) {
    return absl::OkStatus();
  }

  const OfferedNodes& nodes = request_.nodes();
  passing_.resize(nodes.size());
  size_t passed = nodes.size();
  if (decision.all_fit()) {
    slots_.clear();
    std::iota(passing_.begin(), passing_.end(), 0);
  } else {
    view.index->FindAll(nodes.hashes(), slots_);
    // Whether a node passes is a coin toss to the processor, so it is added, not branched on.
    passed = 0;
    for (uint32_t i = 0, count = slots_.size(); i < count; ++i) {
      passing_[passed] = i;
      passed += static_cast<size_t>(decision.Passes(slots_[i]));
    }
  }
  WriteNodes(request_.whole_nodes() ? R"({"Nodes":{"metadata":{},"items":[)"
                                    : R"({"Nodes":null,"NodeNames":[)",
             nodes, {passing_.data(), passed}, reply);
  reply += request_.whole_nodes() ? R"(]},"NodeNames":null,)" : "],";
  // The scheduler reads reasons only if no node passes, and pays for parsing them always.
  // Evicting Pods gives a node no feature, so every rejection is unresolvable.
  reply += R"("FailedNodes":{},"FailedAndUnresolvableNodes":{)";
  if (passed == 0) AppendReasons(nodes, slots_, decision, reply);
  reply += R"(},"Error":""})";

  metrics_.CountFilter(decision, slots_, passed);
  if (decision.passing() != decision.fitting() ||
      decision.Passes(matcher::kNoSlot) != decision.Fits(matcher::kNoSlot)) {
    LogAudit(pod, decision, slots_);
  }
  observer_.Filtered(pod, decision, view, nodes.size(), passed);
  return absl::OkStatus();
}

}  // namespace nodefit::scheduler
