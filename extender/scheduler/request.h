#pragma once

// kube-scheduler's requests. As in Go, top-level keys match in any case.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/json_cursor.h"
#include "matcher/doc/value.h"

namespace nodefit::scheduler {

// The nodes of one request.
class OfferedNodes {
 public:
  size_t size() const { return insides_.size(); }
  absl::string_view name(size_t position) const {
    if (position < decoded_.size()) return decoded_[position];
    return {body_ + insides_[position].start, insides_[position].size};
  }
  // A node as the request has it: the quoted name, or the whole Node.
  absl::string_view json(size_t position) const {
    return {body_ + insides_[position].start - 1, size_t{insides_[position].size} + 2};
  }
  // Of each name, for matcher::Snapshot::FindAll().
  const std::vector<uint64_t>& hashes() const { return hashes_; }

  // Forgets all nodes. Those that are added then must lie in `body`.
  void Reset(const char* body);
  void Add(absl::string_view json, absl::string_view name);
  // Takes names for as long as they come as Go writes them, "name", after "name". Returns the start
  // of the first that does not, which the last one never does.
  const char* AddPlainNames(const char* quote, const char* end, size_t most);

 private:
  struct Range {
    uint32_t start;
    uint32_t size;
  };

  const char* body_ = nullptr;
  std::vector<uint64_t> hashes_;
  std::vector<Range> insides_;        // Each without its quotes or braces.
  std::vector<std::string> decoded_;  // The names, up to the last that differs from its inside.
};

// What tells one replica of a workload from another.
struct PodIdentity {
  absl::string_view name;
  absl::string_view uid;
  absl::string_view created;
};

// The body of filter and prioritize. Keep one and parse into it again: it then allocates nothing
// for a node's name.
class NodesRequest {
 public:
  static constexpr size_t kMaxNodes = 1'000'000;

  // It points into `body`, and to `pod_fields`. Errors read "LINE:COLUMN: cause".
  // REQUIRES: `body` is shorter than 4 GiB.
  absl::Status Parse(absl::string_view body, const doc::Selection& pod_fields);

  // Equal for Pods that agree in all `pod_fields` but those of identity(). Empty for one that is
  // large, or not written as Go writes it.
  const std::string& pod_outline() const { return outline_; }
  // REQUIRES: the Pod has an outline.
  const PodIdentity& identity() const { return identity_; }
  // It may lack all but `pod_fields`. Call it once at most.
  absl::StatusOr<doc::Value> TakePod();

  // Whether whole Node objects were sent, as with nodeCacheCapable: false.
  bool whole_nodes() const { return has_objects_ && names_.size() == 0; }
  const OfferedNodes& nodes() const { return whole_nodes() ? objects_ : names_; }

 private:
  absl::Status ReadPod(doc::JsonCursor& cursor);
  absl::Status ReadNames(doc::JsonCursor& cursor);
  absl::Status ReadObjects(doc::JsonCursor& cursor);

  const doc::Selection* pod_fields_ = nullptr;
  std::string outline_;
  PodIdentity identity_;
  doc::JsonCursor at_pod_{""};
  doc::Value pod_;  // Only of a Pod without an outline.
  OfferedNodes names_;
  OfferedNodes objects_;
  bool has_objects_ = false;
};

struct PreemptRequest {
  struct Candidate {
    std::string node;
    std::vector<std::string> victim_uids;
    int64_t pdb_violations = 0;
  };

  static absl::StatusOr<PreemptRequest> Parse(absl::string_view body,
                                              const doc::Selection& pod_fields);

  doc::Value pod;
  std::vector<Candidate> candidates;
};

}  // namespace nodefit::scheduler
