#include "extender/registry/oci/registry_client.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "extender/io/system/pacing.h"
#include "extender/registry/oci/repository.h"
#include "extender/registry/oci/trouble.h"
#include "matcher/base/status_macros.h"

namespace nodefit::oci {
namespace {

// As a registry looks from a cluster that is meant to use only its mirror.
bool IsOutOfReach(const absl::Status& failure) {
  return absl::IsUnavailable(failure) || absl::IsDeadlineExceeded(failure) ||
         absl::IsFailedPrecondition(failure);
}

std::vector<Mirror> HostsToTry(const Settings& settings, const Reference& reference) {
  std::vector<Mirror> hosts;
  if (const auto listed = settings.hosts.find(reference.host); listed != settings.hosts.end()) {
    hosts = listed->second.mirrors;
  }
  hosts.push_back({reference.host});
  return hosts;
}

}  // namespace

absl::StatusOr<Image> RegistryClient::LookUp(const Settings& settings, const Reference& reference,
                                             const LookUpOptions& given) {
  const std::vector<Mirror> hosts = HostsToTry(settings, reference);
  ContentCache own_content;
  LookUpOptions options = given;
  if (options.earlier.content == nullptr) options.earlier.content = &own_content;
  const Image* previous = options.earlier.image;

  Deadline deadline(settings.timeout);
  Reference wanted = reference;
  std::optional<Image> without_artifact;
  absl::Status failure;
  absl::Status withheld;  // From a later host that is there, and may have the artifact.
  for (size_t i = 0; i < hosts.size(); ++i) {
    Deadline share = deadline.ShareAmong(static_cast<int64_t>(hosts.size() - i));
    const Session::Context context{settings,
                                   client_,
                                   state_,
                                   share,
                                   options.cancelled,
                                   options.urgent,
                                   options.spares_quota,
                                   options.strained};
    wanted.host = hosts[i].host;
    wanted.path = hosts[i].prefix + reference.path;
    absl::StatusOr<Image> image =
        LookUpAt(context, wanted, wanted.host == reference.host ? "" : reference.host, options);
    if (!image.ok()) {
      if (options.anonymous && absl::IsUnauthenticated(image.status())) return image;
      if (without_artifact && IsServerError(image.status())) {
        without_artifact->origin_failure = image.status();
      }
      if (failure.ok() || !absl::IsNotFound(image.status())) failure = image.status();
      if (without_artifact && !absl::IsNotFound(image.status()) && !IsOutOfReach(image.status())) {
        withheld = image.status();
      }
      continue;
    }
    if (image->HasArtifact()) return image;
    // Copying an image often drops its artifacts, so the next host is asked about the same one.
    wanted.digest = image->digest;
    // A broken artifact must not be forgotten because a later host has none at all.
    if (!without_artifact || without_artifact->FirstProblem().ok()) {
      without_artifact = *std::move(image);
    }
    withheld = without_artifact->origin_failure = absl::OkStatus();
  }
  if (!without_artifact) return failure;
  if (!withheld.ok()) return withheld;
  const bool may_have_lost_artifact =
      !failure.ok() && !absl::IsNotFound(failure) && previous != nullptr &&
      previous->digest == without_artifact->digest && previous->HasArtifact();
  if (may_have_lost_artifact) return failure;
  return *std::move(without_artifact);
}

absl::Status RegistryClient::Read(const Settings& settings, const Reference& reference,
                                  const LookUpOptions& options,
                                  absl::FunctionRef<absl::Status(Session&)> read) {
  absl::Status failure;
  for (const Mirror& host : HostsToTry(settings, reference)) {
    Deadline deadline = Deadline::WithoutLimit(settings.timeout);
    const Session::Context context{settings,
                                   client_,
                                   state_,
                                   deadline,
                                   options.cancelled,
                                   options.urgent,
                                   options.spares_quota};
    const Reference wanted{.host = host.host,
                           .path = host.prefix + reference.path,
                           .tag = reference.tag,
                           .digest = reference.digest};
    const absl::Status status = TryCredentials(
        context, wanted, wanted.host == reference.host ? "" : reference.host, options, read);
    if (status.ok() || absl::IsInvalidArgument(status) || absl::IsOutOfRange(status) ||
        absl::IsCancelled(status)) {
      return status;
    }
    if (failure.ok() || !absl::IsNotFound(status)) failure = status;
  }
  return failure;
}

absl::StatusOr<Image> RegistryClient::LookUpAt(const Session::Context& context,
                                               const Reference& reference,
                                               const std::string& upstream,
                                               const LookUpOptions& options) {
  absl::StatusOr<Image> image;
  NODEFIT_RETURN_IF_ERROR(
      TryCredentials(context, reference, upstream, options, [&](Session& session) {
        image = RepositoryReader(session, options.earlier, configs_)
                    .Read(reference, options.configs_for);
        return image.status();
      }));
  return image;
}

absl::Status RegistryClient::TryCredentials(const Session::Context& context,
                                            const Reference& reference, const std::string& upstream,
                                            const LookUpOptions& options,
                                            absl::FunctionRef<absl::Status(Session&)> read) {
  if (options.anonymous) {
    Session session(context, reference, upstream, Credential());
    return read(session);
  }
  std::vector<Credential> credentials;
  if (options.credentials) credentials = options.credentials(reference);
  // A helper that hangs leaves time to try without it.
  const absl::Time now = SteadyNow();
  const absl::Status sources = machine_credentials_.Find(
      context.settings, reference, {now + (context.deadline.at() - now) / 2, context.cancelled},
      credentials);
  credentials.emplace_back();

  absl::Status first_refusal;
  for (auto each = credentials.begin(); each != credentials.end(); ++each) {
    if (std::find(credentials.begin(), each, *each) != each) continue;
    Session session(context, reference, upstream, *each);
    const absl::Status status = read(session);
    // Some registries answer 404 for what a credential may not see.
    if (!absl::IsUnauthenticated(status) && !absl::IsNotFound(status)) return status;
    first_refusal.Update(status);
  }
  if (!absl::IsUnauthenticated(first_refusal)) return first_refusal;
  // Failing for a password that has been rotated since would leave a new image unchecked.
  if (machine_credentials_.Forget(reference, context.deadline.started())) {
    return TryCredentials(context, reference, upstream, options, read);
  }
  const absl::Status refusal = absl::UnauthenticatedError(absl::StrCat(
      first_refusal.message(),
      credentials.size() == 1 ? ", and no credentials match" : " to every matching credential",
      sources.ok() ? "" : "; ", sources.message()));
  return MayPass(sources) ? BlamedOnCredentialSource(refusal) : refusal;
}

}  // namespace nodefit::oci
