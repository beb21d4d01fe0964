#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/cli/draft/image_draft.h"
#include "extender/cli/draft/question.h"

namespace nodefit::draft {

// Is told what is being done, in a line for a person. Calls come from any thread, but one at a
// time.
using Progress = std::function<void(absl::string_view)>;

struct Drafts {
  std::vector<ImageDraft> images;  // By namespace, then by name.
  // One line for each image that could not be read, and for each that was left out on purpose.
  std::vector<std::string> failures;
  std::vector<std::string> left_out;
};

// Drafts every image that the question names. One that cannot be read does not stop the others;
// an error means that the question itself, or its files or cluster, could not be used.
absl::StatusOr<Drafts> Draft(const Question& question, const Progress& progress);

}  // namespace nodefit::draft
