#include "matcher/lessons/lesson.h"

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"

namespace nodefit::lessons {

std::string DescribeDeath(Death death, int status) {
  if (death == Death::kIllegalInstruction) return "died of an illegal instruction";
  if (death == Death::kWrongFormat) return "had a program of the wrong format";
  if (death == Death::kNoImage) return "could get no image";
  return absl::StrCat("kept failing with status ", status);
}

const std::vector<std::string>& Run::Variables() {
  static const auto* const names =
      new std::vector<std::string>{"LD_LIBRARY_PATH", "LD_PRELOAD", "PATH"};
  return *names;
}

std::string Run::HashOf(const profile::Command& command) {
  const profile::CommandId id = profile::CommandMatcher(command).IdIn({.variables = Variables()});
  return id.hash + id.variables_hash;
}

bool Run::IsSameAs(const Run& other) const {
  return ns == other.ns && command == other.command &&
         (digest.empty() || other.digest.empty() ? image == other.image : digest == other.digest);
}

std::string Lesson::Evidence() const {
  std::string text = absl::StrCat("it ", DescribeDeath(death, status), " on ", node);
  if (!lacks.empty()) absl::StrAppend(&text, ", which lacks ", lacks);
  if (is_healthy_there) {
    absl::StrAppend(&text, ", and is healthy on ", other_node);
  } else if (!lacks.empty()) {
    absl::StrAppend(&text, ", unlike ", other_node);
  }
  return Printable(text, 800);
}

}  // namespace nodefit::lessons
