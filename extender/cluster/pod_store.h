#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "extender/io/system/packed_texts.h"
#include "matcher/doc/value.h"

namespace nodefit::cluster {

// The Pods of --cluster files. They are kept compressed, because a pipe cannot be read again and
// the trees of 50,000 Pods take over a gigabyte. Thread-compatible.
class PodStore {
 public:
  void Add(const doc::Value& pod);
  // REQUIRES: `json` is valid, and `metadata` has its name and namespace.
  void AddJson(const doc::Value& metadata, absl::string_view json);

  // How many Pods have been added, counting each copy.
  size_t size() const { return entries_.size(); }
  // Forgets all but the first `count`. REQUIRES: count <= size().
  void Truncate(size_t count) { entries_.resize(count); }

  // Visits the Pods without a name, and then the last copy of each other Pod, by namespace and
  // name. An empty `ns` means every namespace.
  absl::Status ForEach(absl::string_view ns, absl::FunctionRef<void(const doc::Value&)> visit);

 private:
  struct Entry {
    std::string ns;
    std::string name;
    size_t text = 0;
    bool is_json = false;  // Otherwise the text is from doc::PackValue().
  };

  std::vector<Entry> entries_;
  PackedTexts texts_{size_t{128} << 10};
};

}  // namespace nodefit::cluster
