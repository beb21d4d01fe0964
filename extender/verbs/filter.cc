#include <map>

#include "extender/base/log.h"
#include "extender/verbs/verbs.h"
#include "matcher/doc/json.h"
#include "matcher/doc/status_macros.h"

namespace nodefit::verbs {
namespace {

// Writes the items of a JSON list. Items that were neighbours in the request are copied together.
class RunCopier {
 public:
  explicit RunCopier(std::string& out) : out_(out) {}

  void Add(absl::string_view json) {
    if (count_++ != 0 && json.data() == end_ + 1) {
      end_ = json.end();
      return;
    }
    // More follows, so in the request too this run is followed by something: mostly its comma.
    if (start_ != nullptr) out_.append(start_, end_ + 1 - start_).back() = ',';
    start_ = json.begin();
    end_ = json.end();
  }

  // Returns how many items there were.
  size_t Finish() {
    if (start_ != nullptr) out_.append(start_, end_ - start_);
    return count_;
  }

 private:
  std::string& out_;
  const char* start_ = nullptr;
  const char* end_ = nullptr;
  size_t count_ = 0;
};

void AppendReasons(const std::vector<OfferedNode>& nodes, const std::vector<matcher::Slot>& slots,
                   const policy::Decision& decision, std::string& reply) {
  std::map<policy::Decision::Cause, std::string> json_of_cause;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const policy::Decision::Cause cause = decision.CauseOf(slots[i]);
    std::string& json = json_of_cause[cause];
    if (json.empty()) doc::AppendJsonString(decision.Describe(cause), json);
    if (i != 0) reply += ',';
    doc::AppendJsonString(nodes[i].name, reply);
    reply.append(":").append(json);
  }
}

void LogAudit(const policy::Pod& pod, const policy::Decision& decision,
              const std::vector<matcher::Slot>& slots) {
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
  NODEFIT_RETURN_IF_ERROR(request_.Parse(body));
  const policy::Pod pod = policy::Pod::From(request_.pod(), view);
  const policy::Decision decision = Decide(pod, view);
  if (decision.hold() == policy::Reason::kLookupPending && decision.any_enforced() &&
      observer_.PutOffFilter(decision)) {
    return absl::OkStatus();
  }

  const std::vector<OfferedNode>& nodes = request_.nodes();
  reply = request_.whole_nodes() ? R"({"Nodes":{"metadata":{},"items":[)"
                                 : R"({"Nodes":null,"NodeNames":[)";
  RunCopier passing(reply);
  if (decision.all_fit()) {
    slots_.clear();
    for (const OfferedNode& node : nodes) passing.Add(node.json);
  } else {
    FindSlots(*view.index);
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (decision.Passes(slots_[i])) passing.Add(nodes[i].json);
    }
  }
  const size_t passed = passing.Finish();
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

}  // namespace nodefit::verbs
