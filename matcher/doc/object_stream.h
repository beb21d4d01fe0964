#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/object_handler.h"
#include "matcher/doc/text_input.h"

namespace nodefit::doc {

// These trade memory against time. They do not change what is read.
struct StreamTuning {
  // How much text is at hand before a JSON value is tried.
  size_t lookahead_bytes = size_t{256} << 10;
  // A YAML object up to this long is cut out and parsed alone. After a longer one the rest of its
  // document goes through StreamYaml(), which is slower.
  size_t excerpt_bytes = size_t{512} << 10;
};

// Reads what ParseDocuments() reads, in one pass, and holds only about one object at a time: a
// document, or an item of a list. An error reads "SOURCE:LINE:COLUMN: cause", and objects before
// the fault have been handed over by then.
//
// An object may have 4 GiB as JSON. In YAML a scalar may have 16 MiB; in a document that starts
// with a bracket but is not JSON, an item may have 2 MiB.
absl::Status StreamObjects(ByteReader read, absl::string_view source, ObjectHandler& handler,
                           const StreamTuning& tuning = {});

}  // namespace nodefit::doc
