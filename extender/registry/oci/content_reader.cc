#include "extender/registry/oci/content_reader.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/digest.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"
#include "matcher/needs/reference.h"

namespace nodefit::oci {
namespace {

using matcher::DigestOf;
using matcher::IsDigest;

absl::Status Mismatch(absl::string_view digest) {
  return absl::DataLossError(
      absl::StrCat("the registry sent content that does not match its digest ", digest));
}

absl::StatusOr<Manifest> ManifestOf(std::string digest, absl::string_view bytes,
                                    absl::string_view what) {
  absl::StatusOr<doc::Value> content = ParseManifest(bytes);
  if (content.ok() && content->is_map()) return Manifest{std::move(digest), *std::move(content)};
  return absl::DataLossError(absl::StrCat(what, " is not a manifest"));
}

absl::StatusOr<int64_t> SizeOfValid(const doc::Value& descriptor) {
  const int64_t size = descriptor["size"].AsInteger().value_or(-1);
  if (IsDigest(descriptor["digest"].text()) && size >= 0) return size;
  return absl::DataLossError("a manifest names content without a valid digest and size");
}

}  // namespace

absl::StatusOr<doc::Value> ParseManifest(absl::string_view bytes) {
  return doc::ParseJson(bytes, {.max_values = 200'000});
}

bool IsIndexType(absl::string_view media_type) {
  return absl::StartsWith(media_type, "application/vnd.oci.image.index.v1+json") ||
         absl::StartsWith(media_type, "application/vnd.docker.distribution.manifest.list.v2+json");
}

absl::StatusOr<std::string> ContentReader::ResolveTag(const std::string& tag) const {
  NODEFIT_ASSIGN_OR_RETURN(const Fetched reply,
                           session_.Fetch("HEAD", session_.UrlOf("manifests/" + tag)));
  const absl::string_view digest = reply.Header("docker-content-digest");
  return std::string(reply.status == 200 && IsDigest(digest) ? digest : "");
}

absl::StatusOr<Manifest> ContentReader::ReadManifest(const std::string& tag_or_digest) const {
  const std::string what = "manifests/" + tag_or_digest;
  if (const std::optional<std::string> kept = cache_.Find(tag_or_digest)) {
    return ManifestOf(tag_or_digest, *kept, what);
  }
  NODEFIT_ASSIGN_OR_RETURN(const Fetched reply, session_.Fetch("GET", session_.UrlOf(what)));
  if (reply.status != 200) return session_.Unexpected(reply, what);
  const absl::string_view promised =
      IsDigest(tag_or_digest) ? tag_or_digest : reply.Header("docker-content-digest");
  std::string digest = DigestOf(reply.body, promised);
  if (IsDigest(promised) && digest != promised) return Mismatch(promised);
  cache_.Keep(digest, reply.body);
  return ManifestOf(std::move(digest), reply.body, what);
}

absl::StatusOr<std::string> ContentReader::ReadBlob(const doc::Value& descriptor,
                                                    size_t limit) const {
  const std::string& digest = descriptor["digest"].text();
  NODEFIT_ASSIGN_OR_RETURN(const int64_t size, SizeOfValid(descriptor));
  const std::string what = "blobs/" + digest;
  if (static_cast<size_t>(size) > limit) {
    return absl::OutOfRangeError(
        absl::StrCat(what, " is larger than the limit of ", limit >> 20, " MiB"));
  }
  if (std::optional<std::string> kept = cache_.Find(digest)) return *std::move(kept);
  NODEFIT_ASSIGN_OR_RETURN(Fetched reply,
                           session_.Fetch("GET", session_.UrlOf(what), {.max_bytes = limit}));
  if (reply.status != 200) return session_.Unexpected(reply, what);
  if (std::ssize(reply.body) != size || DigestOf(reply.body, digest) != digest) {
    return Mismatch(digest);
  }
  cache_.Keep(digest, reply.body);
  return std::move(reply.body);
}

absl::Status ContentReader::StreamBlob(
    const doc::Value& descriptor,
    absl::FunctionRef<absl::Status(absl::string_view)> receive) const {
  const std::string& digest = descriptor["digest"].text();
  NODEFIT_ASSIGN_OR_RETURN(const int64_t size, SizeOfValid(descriptor));
  const std::string algorithm = digest.substr(0, digest.find(':'));
  Hasher hasher(algorithm == "sha512" ? Hasher::kSha512 : Hasher::kSha256);
  size_t passed_on = 0;
  size_t repeated = 0;  // What a retry has yet to send before it gets to new bytes.
  const auto stream = [&](absl::string_view piece) {
    if (piece.empty()) repeated = passed_on;
    const size_t skipped = std::min(repeated, piece.size());
    repeated -= skipped;
    piece.remove_prefix(skipped);
    if (piece.empty()) return absl::OkStatus();
    passed_on += piece.size();
    if (std::cmp_greater(passed_on, size)) return Mismatch(digest);
    hasher.Add(piece);
    return receive(piece);
  };
  const std::string what = "blobs/" + digest;
  // The time that the caller spent on earlier blobs was no silence of the registry's.
  session_.RenewDeadline();
  NODEFIT_ASSIGN_OR_RETURN(const Fetched reply,
                           session_.Fetch("GET", session_.UrlOf(what), {.stream = stream}));
  if (reply.status != 200) return session_.Unexpected(reply, what);
  const bool intact =
      std::cmp_equal(passed_on, size) && absl::StrCat(algorithm, ":", hasher.Finish()) == digest;
  return intact ? absl::OkStatus() : Mismatch(digest);
}

}  // namespace nodefit::oci
