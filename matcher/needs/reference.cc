#include "matcher/needs/reference.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matcher/base/digest.h"
#include "matcher/base/text.h"

// These run for every image of every scheduling call, where RE2 would take a lock.

namespace nodefit::matcher {
namespace {

constexpr absl::string_view kLowerAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789";

bool MadeOf(absl::string_view text, bool (*in_class)(unsigned char), absl::string_view also) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [&](char byte) {
    return in_class(byte) || absl::StrContains(also, byte);
  });
}

bool IsPathComponent(absl::string_view text) {
  while (true) {
    const size_t word_end = text.find_first_not_of(kLowerAndDigits);
    if (text.empty() || word_end == 0) return false;
    if (word_end == absl::string_view::npos) return true;
    text.remove_prefix(word_end);
    const absl::string_view joint = text.substr(0, text.find_first_of(kLowerAndDigits));
    const bool dashes = joint.find_first_not_of('-') == absl::string_view::npos;
    if (!dashes && joint != "." && joint != "_" && joint != "__") return false;
    text.remove_prefix(joint.size());
  }
}

bool IsTag(absl::string_view text) {
  return text.size() <= 128 && MadeOf(text, absl::ascii_isalnum, "_.-") && text[0] != '.' &&
         text[0] != '-';
}

bool LooksLikeHost(absl::string_view text) {
  return text == "localhost" || text.find_first_of(".:") != absl::string_view::npos ||
         std::any_of(text.begin(), text.end(), absl::ascii_isupper);
}

}  // namespace

bool IsHost(absl::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon != absl::string_view::npos && text.back() != ']') {
    if (!MadeOf(text.substr(colon + 1), absl::ascii_isdigit, "")) return false;
    text = text.substr(0, colon);
  }
  if (absl::ConsumePrefix(&text, "[")) {
    return absl::ConsumeSuffix(&text, "]") && MadeOf(text, absl::ascii_isxdigit, ":");
  }
  for (const absl::string_view label : absl::StrSplit(text, '.')) {
    if (!MadeOf(label, absl::ascii_isalnum, "-") || label[0] == '-' || label.back() == '-') {
      return false;
    }
  }
  return text.size() <= 253;
}

std::string CanonicalHost(absl::string_view host) {
  std::string lower = absl::AsciiStrToLower(host);
  if (lower == "index.docker.io" || lower == "registry-1.docker.io") return std::string(kDockerHub);
  return lower;
}

bool IsDigest(absl::string_view text) {
  const bool sized = (absl::StartsWith(text, "sha256:") && text.size() == 7 + 64) ||
                     (absl::StartsWith(text, "sha512:") && text.size() == 7 + 128);
  return sized && MadeOf(text.substr(7), absl::ascii_isdigit, "abcdef");
}

std::string DigestOf(absl::string_view bytes, absl::string_view like) {
  return absl::StartsWith(like, "sha512:") ? "sha512:" + Sha512(bytes) : "sha256:" + Sha256(bytes);
}

absl::StatusOr<Reference> Reference::Parse(absl::string_view text) {
  const auto invalid = [text](absl::string_view cause) {
    return absl::InvalidArgumentError(
        absl::StrCat("invalid image name ", Quoted(text), ": ", cause));
  };
  Reference reference{.host = std::string(kDockerHub)};
  absl::string_view rest = text;
  if (const size_t at = rest.find('@'); at != absl::string_view::npos) {
    reference.digest = std::string(rest.substr(at + 1));
    if (!IsDigest(reference.digest)) return invalid("its digest is not a whole sha256 or sha512");
    rest = rest.substr(0, at);
  }
  const size_t slash = rest.find('/');
  if (slash != absl::string_view::npos && LooksLikeHost(rest.substr(0, slash))) {
    if (!IsHost(rest.substr(0, slash))) return invalid("it does not start with host[:port]");
    reference.host = CanonicalHost(rest.substr(0, slash));
    rest.remove_prefix(slash + 1);
  }
  if (const size_t colon = rest.rfind(':'); colon != absl::string_view::npos) {
    reference.tag = std::string(rest.substr(colon + 1));
    if (!IsTag(reference.tag))
      return invalid("a tag is up to 128 letters, digits, '_', '.' or '-'");
    rest = rest.substr(0, colon);
  } else if (reference.digest.empty()) {
    reference.tag = "latest";
  }
  if (rest.size() > 255) return invalid("its path is longer than 255 characters");
  for (const absl::string_view component : absl::StrSplit(rest, '/')) {
    if (!IsPathComponent(component)) {
      return invalid("a path is lower-case letters and digits, joined by '.', '_', '-' or '/'");
    }
  }
  const bool official = reference.host == kDockerHub && !absl::StrContains(rest, '/');
  reference.path = absl::StrCat(official ? "library/" : "", rest);
  return reference;
}

std::string Reference::ToString() const {
  return absl::StrCat(host, "/", path, tag.empty() ? "" : ":", tag, digest.empty() ? "" : "@",
                      digest);
}

}  // namespace nodefit::matcher
