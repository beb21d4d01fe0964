#include "matcher/needs/image_config.h"

#include <re2/re2.h>

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace nodefit::matcher {
namespace {

int UbiReleaseOf(const doc::Value& config) {
  static const LazyRE2 component = {R"(ubi(\d{1,2})-)"};
  static const LazyRE2 cpe = {R"(cpe:/[ao]:redhat:enterprise_linux:(\d{1,2})\b)"};
  static const LazyRE2 instruction = {R"(\bcom\.redhat\.component="?ubi(\d{1,2})-)"};
  const doc::Value& labels = config["config"]["Labels"];
  int release = 0;
  re2::StringPiece component_label = labels["com.redhat.component"].text();
  re2::StringPiece cpe_label = labels["cpe"].text();
  if (RE2::Consume(&component_label, *component, &release) ||
      RE2::Consume(&cpe_label, *cpe, &release)) {
    return release;
  }
  // An image that is built on UBI often overwrites those labels, but its history still has them.
  for (const doc::Value& step : config["history"].items()) {
    const std::string& text = step["created_by"].text();
    if (absl::StrContains(text, "LABEL ") && RE2::PartialMatch(text, *instruction, &release)) {
      return release;
    }
  }
  return 0;
}

}  // namespace

bool IsCudaVariable(absl::string_view name) {
  return name == kNvidiaDisableRequire || name == kCudaVersion ||
         (absl::StartsWith(name, kNvidiaRequirePrefix) &&
          !absl::StartsWith(name, "NVIDIA_REQUIRE_JETPACK"));
}

std::string ProgramOf(const doc::Value& words) {
  if (words.items().empty()) return "";
  return words.items()[0].text().substr(0, ImageConfig::kLongestProgram);
}

ImageConfig ImageConfig::From(const doc::Value& config) {
  const doc::Value& process = config["config"];
  ImageConfig result{.entrypoint = ProgramOf(process["Entrypoint"]),
                     .command = ProgramOf(process["Cmd"]),
                     .ubi_release = UbiReleaseOf(config)};
  for (const doc::Value& each : process["Env"].items()) {
    const std::pair<absl::string_view, absl::string_view> variable =
        absl::StrSplit(each.text(), absl::MaxSplits('=', 1));
    if (IsCudaVariable(variable.first)) {
      result.cuda_variables[std::string(variable.first)] = std::string(variable.second);
    }
  }
  if (result.CudaBytes() > kMaxCudaBytes) result.cuda_variables.clear();
  return result;
}

size_t ImageConfig::CudaBytes() const {
  size_t bytes = 0;
  for (const auto& [name, value] : cuda_variables) bytes += name.size() + value.size();
  return bytes;
}

}  // namespace nodefit::matcher
