#include <algorithm>
#include <cstring>

#include "extender/verbs/verbs.h"
#include "matcher/doc/json.h"
#include "matcher/doc/status_macros.h"

namespace nodefit::verbs {
namespace {

char* Copy(absl::string_view text, char* out) {
  std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

// REQUIRES: some score is not zero.
void WriteScores(const NodesRequest& request, const std::vector<uint8_t>& scores,
                 std::string& reply) {
  constexpr absl::string_view kBefore = R"({"Host":)";
  constexpr absl::string_view kBetween = R"(,"Score":)";
  constexpr size_t kLongestEscape = 6;
  const std::vector<OfferedNode>& nodes = request.nodes();
  size_t most = 1;
  for (const OfferedNode& node : nodes) {
    most += kBefore.size() + kBetween.size() + sizeof("10},") +
            (request.whole_nodes() ? kLongestEscape * node.name.size() + 2 : node.json.size());
  }
  // Sized once, so that the loop checks no capacity.
  reply.resize(most);
  char* out = Copy("[", reply.data());
  std::string quoted;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (scores[i] == 0) continue;
    absl::string_view host = nodes[i].json;
    if (request.whole_nodes()) {
      quoted.clear();
      doc::AppendJsonString(nodes[i].name, quoted);
      host = quoted;
    }
    out = Copy(kBetween, Copy(host, Copy(kBefore, out)));
    *out = '1';
    out += scores[i] / 10;
    *out++ = static_cast<char>('0' + scores[i] % 10);
    out = Copy("},", out);
  }
  out[-1] = ']';
  reply.resize(out - reply.data());
}

}  // namespace

absl::Status Verbs::Prioritize(absl::string_view body, const cluster::View& view,
                               std::string& reply) {
  NODEFIT_RETURN_IF_ERROR(request_.Parse(body));
  const policy::Decision decision = Decide(policy::Pod::From(request_.pod(), view), view);
  scores_.clear();
  if (decision.has_scores()) {
    FindSlots(*view.index);
    for (const matcher::Slot slot : slots_) scores_.push_back(decision.EnforcedScore(slot));
  }
  // A host that is left out scores 0, and equal scores change no ranking.
  if (std::adjacent_find(scores_.begin(), scores_.end(), std::not_equal_to()) == scores_.end()) {
    reply = "[]";
  } else {
    WriteScores(request_, scores_, reply);
  }
  return absl::OkStatus();
}

}  // namespace nodefit::verbs
