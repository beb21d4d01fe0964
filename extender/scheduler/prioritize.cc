#include <algorithm>
#include <cstring>

#include "extender/scheduler/verbs.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::scheduler {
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
  const OfferedNodes& nodes = request.nodes();
  size_t most = 1;
  for (size_t i = 0; i < nodes.size(); ++i) {
    most += kBefore.size() + kBetween.size() + sizeof("10},") +
            (request.whole_nodes() ? kLongestEscape * nodes.names()[i].size() + 2
                                   : nodes.json(i).size());
  }
  // Sized once, so that the loop checks no capacity.
  reply.resize(most);
  char* out = Copy("[", reply.data());
  std::string quoted;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (scores[i] == 0) continue;
    absl::string_view host = nodes.json(i);
    if (request.whole_nodes()) {
      quoted.clear();
      doc::AppendJsonString(nodes.names()[i], quoted);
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
  NODEFIT_RETURN_IF_ERROR(request_.Parse(body, PodFields(view)));
  const decision::Decision decision = Decide(decision::Pod::From(request_.pod(), view), view);
  scores_.clear();
  if (decision.has_scores()) {
    view.index->FindAll(request_.nodes().names(), slots_);
    decision.EnforcedScores(slots_, scores_);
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
