#include <algorithm>

#include "extender/scheduler/copy_short.h"
#include "extender/scheduler/verbs.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::scheduler {
namespace {

// REQUIRES: some score is not zero.
[[gnu::flatten]] void WriteScores(const NodesRequest& request, const std::vector<uint8_t>& scores,
                                  std::string& reply) {
  constexpr absl::string_view kBefore = R"({"Host":)";
  constexpr absl::string_view kBetween = R"(,"Score":)";
  constexpr size_t kLongestEscape = 6;
  const OfferedNodes& nodes = request.nodes();
  const bool are_whole = request.whole_nodes();
  size_t most = 1;
  for (size_t i = 0; i < scores.size(); ++i) {
    most += kBefore.size() + kBetween.size() + sizeof("10}") +
            (are_whole ? kLongestEscape * nodes.name(i).size() + 2 : nodes.json(i).size());
  }
  // Sized once, so that the loop checks no capacity.
  reply.resize(most);
  char* out = CopyShort("[", reply.data());
  std::string quoted;
  for (size_t i = 0, count = scores.size(); i < count; ++i) {
    const uint8_t score = scores[i];
    if (score == 0) continue;
    absl::string_view host = nodes.json(i);
    if (are_whole) {
      quoted.clear();
      doc::AppendJsonString(nodes.name(i), quoted);
      host = quoted;
    }
    out = CopyShort(kBetween, CopyShort(host, CopyShort(kBefore, out)));
    *out = '1';
    out += score / 10;
    *out++ = static_cast<char>('0' + score % 10);
    out = CopyShort("},", out);
  }
  out[-1] = ']';
  reply.resize(out - reply.data());
}

}  // namespace

absl::Status Verbs::Prioritize(absl::string_view body, const cluster::View& view,
                               std::string& reply) {
  NODEFIT_ASSIGN_OR_RETURN(ReplicaMemo::Ruling* const ruling,
                           RuleOn(body, view, /*being_placed=*/false));
  scores_.clear();
  if (ruling->decision.has_scores()) {
    if (ruling->scores.empty()) ruling->scores = ruling->decision.EnforcedScores();
    view.index->FindAll(request_.nodes().hashes(), slots_);
    scores_.resize(slots_.size());
    std::ranges::transform(
        slots_, scores_.begin(),
        [by_slot = ruling->scores.data(), last = ruling->scores.size() - 1](matcher::Slot slot) {
          return by_slot[std::min<size_t>(slot, last)];
        });
  }
  // A host that is left out scores 0, and equal scores change no ranking.
  if (std::adjacent_find(scores_.begin(), scores_.end(), std::not_equal_to()) == scores_.end()) {
    reply = "[]";
  } else {
    WriteScores(request_, scores_, reply);
  }
  return absl::OkStatus();
}

}  // namespace nodefit::scheduler
