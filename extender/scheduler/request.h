#pragma once

// kube-scheduler's requests. As in Go, top-level keys match in any case.

#include <deque>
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
  size_t size() const { return names_.size(); }
  const std::vector<absl::string_view>& names() const { return names_; }
  // A node as the request has it: the quoted name, or the whole Node.
  absl::string_view json(size_t position) const {
    if (position < json_.size()) return json_[position];
    return {names_[position].data() - 1, names_[position].size() + 2};
  }

  // REQUIRES: `name` stands in the request as it is, between quotes.
  void AddPlain(absl::string_view name) { names_.emplace_back(name.data(), name.size()); }
  void Add(absl::string_view name, absl::string_view bytes) {
    while (json_.size() < names_.size()) json_.push_back(json(json_.size()));
    names_.push_back(name);
    json_.push_back(bytes);
  }
  void Clear() {
    names_.clear();
    json_.clear();
  }

 private:
  std::vector<absl::string_view> names_;
  std::vector<absl::string_view> json_;  // Up to the last node that is more than a plain name.
};

// The body of filter and prioritize. Keep one and parse into it again: it then allocates nothing
// for a node's name.
class NodesRequest {
 public:
  static constexpr size_t kMaxNodes = 1'000'000;

  // The nodes point into `body`. The Pod may lack all but `pod_fields`. Errors read
  // "LINE:COLUMN: cause".
  absl::Status Parse(absl::string_view body, const doc::Selection& pod_fields);

  const doc::Value& pod() const { return pod_; }
  // Whether whole Node objects were sent, as with nodeCacheCapable: false.
  bool whole_nodes() const { return has_objects_ && names_.size() == 0; }
  const OfferedNodes& nodes() const { return whole_nodes() ? objects_ : names_; }

 private:
  absl::Status ReadNames(doc::JsonCursor& cursor);
  void ReadPlainNames(doc::JsonCursor& cursor);
  absl::Status ReadObjects(doc::JsonCursor& cursor);

  doc::Value pod_;
  OfferedNodes names_;
  OfferedNodes objects_;
  bool has_objects_ = false;
  std::deque<std::string> decoded_;  // The names that are not in the body as they are.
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
