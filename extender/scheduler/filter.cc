#include <cstring>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "extender/io/system/log.h"
#include "extender/scheduler/verbs.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::scheduler {
namespace {

// Appends the nodes at `positions` as the items of a JSON list, copied from the request.
void AppendNodes(const OfferedNodes& nodes, const std::vector<uint32_t>& positions,
                 std::string& reply) {
  if (positions.empty()) return;
  size_t bytes = 0;
  for (const uint32_t position : positions) bytes += nodes.json(position).size() + 1;
  const size_t start = reply.size();
  reply.resize(start + bytes, ',');
  char* out = &reply[start];
  for (const uint32_t position : positions) {
    const absl::string_view json = nodes.json(position);
    std::memcpy(out, json.data(), json.size());
    out += json.size() + 1;
  }
  reply.pop_back();
}

void AppendReasons(const OfferedNodes& nodes, const std::vector<matcher::Slot>& slots,
                   const decision::Decision& decision, std::string& reply) {
  std::map<decision::Decision::Cause, std::string> json_of_cause;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const decision::Decision::Cause cause = decision.CauseOf(slots[i]);
    std::string& json = json_of_cause[cause];
    if (json.empty()) doc::AppendJsonString(decision.Describe(cause), json);
    if (i != 0) reply += ',';
    doc::AppendJsonString(nodes.names()[i], reply);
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
  NODEFIT_RETURN_IF_ERROR(request_.Parse(body, PodFields(view)));
  const decision::Pod pod = decision::Pod::From(request_.pod(), view);
  const decision::Tags tags = decision::TagsForScheduling(pod, *view.config);
  decision::Decision decision = Decide(pod, view, tags);
  // A pool in Audit mode takes a held Pod too. Holding it for its tags or a profile would send it
  // there, past the nodes that fit.
  if (tags != decision::Tags::kAsCached && decision.hold() && PassesByItself(*decision.hold()) &&
      matcher::HasMore(decision.passing(), {})) {
    decision = Decide(pod, view);
  }
  if (decision.hold() == matcher::Reason::kLookupPending && decision.any_enforced() &&
      observer_.PutOffFilter(decision)) {
    return absl::OkStatus();
  }

  const OfferedNodes& nodes = request_.nodes();
  reply = request_.whole_nodes() ? R"({"Nodes":{"metadata":{},"items":[)"
                                 : R"({"Nodes":null,"NodeNames":[)";
  passing_.resize(nodes.size());
  if (decision.all_fit()) {
    slots_.clear();
    std::iota(passing_.begin(), passing_.end(), 0);
  } else {
    view.index->FindAll(nodes.names(), slots_);
    // Whether a node passes is a coin toss to the processor, so it is added, not branched on.
    size_t count = 0;
    for (size_t i = 0; i < slots_.size(); ++i) {
      passing_[count] = i;
      count += static_cast<size_t>(decision.Passes(slots_[i]));
    }
    passing_.resize(count);
  }
  const size_t passed = passing_.size();
  AppendNodes(nodes, passing_, reply);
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
