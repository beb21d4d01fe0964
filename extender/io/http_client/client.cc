#include "extender/io/http_client/client.h"

#include <curl/curl.h>
#include <sys/socket.h>

#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "extender/io/http_client/address.h"
#include "extender/io/system/files.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::net {
namespace {

constexpr size_t kMaxHeaderBytes = size_t{256} << 10;

absl::Status GuardRefusal(const Url& url) {
  return absl::FailedPreconditionError(absl::StrCat(
      url.Authority(), " is a loopback or link-local address that `registries` does not list"));
}

// Go programs such as kubectl leave the host's name to a socks5:// proxy, which may be the only one
// that can resolve it. libcurl spells that socks5h://.
std::string ProxyForCurl(const std::string& proxy) {
  constexpr absl::string_view kSocks = "socks5://";
  if (!absl::StartsWithIgnoreCase(proxy, kSocks)) return proxy;
  return "socks5h://" + proxy.substr(kSocks.size());
}

// One call on one libcurl handle.
class Transfer {
 public:
  Transfer(CURL* handle, const Request& request) : handle_(handle), request_(request) {}

  absl::StatusOr<Response> Perform() && {
    SetTls();
    NODEFIT_RETURN_IF_ERROR(SetRoute());
    NODEFIT_RETURN_IF_ERROR(SetMessage());
    SetCallbacks();
    const CURLcode code = curl_easy_perform(handle_);
    if (code == CURLE_OK) return std::move(response_);
    if (!failure_.ok()) return failure_;
    return absl::Status(
        code == CURLE_OPERATION_TIMEDOUT ? absl::StatusCode::kDeadlineExceeded
                                         : absl::StatusCode::kUnavailable,
        absl::StrCat(request_.url.Authority(), ": ", curl_easy_strerror(code),
                     code == CURLE_SSL_CONNECT_ERROR ? " (it may speak only plain HTTP)" : ""));
  }

 private:
  using List = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

  template <typename T>
  void Set(CURLoption option, T value) {
    curl_easy_setopt(handle_, option, value);
  }
  void SetPem(CURLoption option, const std::string& pem) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) Set(option, &blob);
  }
  void Append(CURLoption option, List& list, const std::string& line) {
    list.reset(curl_slist_append(list.release(), line.c_str()));
    Set(option, list.get());
  }

  void SetTls() {
    const Tls& tls = request_.tls;
    if (!tls.ca_pem.empty() && !tls.also_system_authorities) {
      Set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
      Set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
    SetPem(CURLOPT_CAINFO_BLOB, tls.ca_pem);
    if (tls.also_system_authorities) SetPem(CURLOPT_PROXY_CAINFO_BLOB, tls.ca_pem);
    SetPem(CURLOPT_SSLCERT_BLOB, tls.certificate_pem);
    SetPem(CURLOPT_SSLKEY_BLOB, tls.key_pem);
    Set(CURLOPT_SSL_VERIFYPEER, tls.insecure ? 0L : 1L);
    Set(CURLOPT_SSL_VERIFYHOST, tls.insecure ? 0L : 2L);
  }

  absl::Status SetRoute() {
    const Url& url = request_.url;
    std::string host = url.host;
    if (!request_.tls.server_name.empty() && url.scheme == "https") {
      // libcurl takes the TLS name from the URL, so the real host is put back everywhere else.
      host = BracketIfIpv6(request_.tls.server_name);
      Append(CURLOPT_HTTPHEADER, headers_, "Host: " + url.Authority());
      Append(CURLOPT_CONNECT_TO, connect_to_, absl::StrCat("::", url.host, ":", url.port));
    }
    Set(CURLOPT_URL, absl::StrCat(url.scheme, "://", host, ":", url.port, url.target).c_str());
    const std::string proxy = request_.proxy.empty() ? ProxyFromEnvironment(url) : request_.proxy;
    Set(CURLOPT_PROXY, ProxyForCurl(proxy).c_str());
    Set(CURLOPT_NOPROXY, "");
    Set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (request_.guarded && proxy.empty()) {
      Set(CURLOPT_OPENSOCKETFUNCTION, &OpenGuardedSocket);
      Set(CURLOPT_PREREQFUNCTION, &CheckGuardedPeer);
      Set(CURLOPT_PREREQDATA, this);
    } else if (request_.guarded) {
      // A proxy resolves names itself, so through one only the spelling can be checked.
      const std::optional<Address> literal = Address::Parse(url.host);
      if (NamesLoopback(url.host) || (literal && literal->IsGuarded())) return GuardRefusal(url);
    }
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    Set(CURLOPT_TCP_KEEPALIVE, 1L);
    Set(CURLOPT_TCP_KEEPIDLE, 15L);
    Set(CURLOPT_TCP_KEEPINTVL, 3L);
    // Zero would mean no limit.
    Set(CURLOPT_TIMEOUT_MS, std::max(1L, absl::ToInt64Milliseconds(request_.timeout)));
    Set(CURLOPT_CONNECTTIMEOUT_MS, absl::ToInt64Milliseconds(request_.connect_timeout));
    if (request_.stall_timeout > absl::ZeroDuration()) {
      Set(CURLOPT_LOW_SPEED_LIMIT, 1024L);
      Set(CURLOPT_LOW_SPEED_TIME, std::max(1L, absl::ToInt64Seconds(request_.stall_timeout)));
    }
    return absl::OkStatus();
  }

  absl::Status SetMessage() {
    Set(CURLOPT_USERAGENT, "nodefit");
    Append(CURLOPT_HTTPHEADER, headers_, "Expect:");
    for (const auto& [name, value] : request_.headers) {
      if (std::any_of(value.begin(), value.end(), absl::ascii_iscntrl)) {
        return absl::InvalidArgumentError(
            absl::StrCat("the ", name, " header would hold a control character"));
      }
      // libcurl leaves out a header with nothing after its colon. "Name;" sends it empty.
      const bool blank = absl::StripAsciiWhitespace(value).empty();
      Append(CURLOPT_HTTPHEADER, headers_, blank ? name + ";" : absl::StrCat(name, ": ", value));
    }
    if (request_.method == "HEAD") {
      Set(CURLOPT_NOBODY, 1L);
    } else if (request_.method != "GET") {
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
      Set(CURLOPT_POSTFIELDS, request_.body.c_str());
      Set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    }
    return absl::OkStatus();
  }

  void SetCallbacks() {
    if (request_.stream) Set(CURLOPT_BUFFERSIZE, 128L << 10);
    Set(CURLOPT_NOPROGRESS, 0L);
    Set(CURLOPT_XFERINFOFUNCTION, &OnProgress);
    Set(CURLOPT_HEADERFUNCTION, &Receive<&Transfer::OnHeader>);
    Set(CURLOPT_WRITEFUNCTION, &Receive<&Transfer::OnBody>);
    for (const CURLoption data :
         {CURLOPT_XFERINFODATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_OPENSOCKETDATA}) {
      Set(data, this);
    }
  }

  // Sees the address after the name is resolved, so a name cannot be made to lead past the guard.
  static curl_socket_t OpenGuardedSocket(void* data, curlsocktype /*purpose*/,
                                         curl_sockaddr* target) {
    auto* self = static_cast<Transfer*>(data);
    const std::optional<Address> address = Address::Of(target->addr);
    if (address && !address->IsGuarded()) {
      return socket(target->family, target->socktype | SOCK_CLOEXEC, target->protocol);
    }
    self->failure_ = GuardRefusal(self->request_.url);
    return CURL_SOCKET_BAD;
  }

  // A connection that is used again may date from when the config still listed its host.
  static int CheckGuardedPeer(void* data, char* peer, char* /*local*/, int /*peer_port*/,
                              int /*local_port*/) {
    auto* self = static_cast<Transfer*>(data);
    const std::optional<Address> address = Address::Parse(peer);
    if (!address || !address->IsGuarded()) return CURL_PREREQFUNC_OK;
    self->failure_ = GuardRefusal(self->request_.url);
    return CURL_PREREQFUNC_ABORT;
  }

  static int OnProgress(void* data, curl_off_t /*to_receive*/, curl_off_t /*received*/,
                        curl_off_t /*to_send*/, curl_off_t /*sent*/) {
    auto* self = static_cast<Transfer*>(data);
    if (self->request_.cancelled == nullptr || !*self->request_.cancelled) return 0;
    self->failure_ = absl::CancelledError("stopping");
    return 1;
  }

  template <absl::Status (Transfer::*kHandle)(absl::string_view)>
  static size_t Receive(char* bytes, size_t /*one*/, size_t size, void* data) {
    auto* self = static_cast<Transfer*>(data);
    self->failure_ = (self->*kHandle)({bytes, size});
    return self->failure_.ok() ? size : 0;
  }

  bool streaming() const { return request_.stream && response_.status == 200; }

  absl::Status TooLarge(size_t limit) const {
    const bool whole_mebibytes = limit % (size_t{1} << 20) == 0;
    return absl::ResourceExhaustedError(
        absl::StrCat(request_.url.Authority(), ": the reply is larger than the limit of ",
                     limit >> (whole_mebibytes ? 20 : 10), whole_mebibytes ? " MiB" : " KiB"));
  }

  absl::Status OnHeader(absl::string_view line) {
    header_bytes_ += line.size();
    if (header_bytes_ > kMaxHeaderBytes) return TooLarge(kMaxHeaderBytes);
    line = absl::StripAsciiWhitespace(line);
    if (line.empty()) {
      long status = 0;
      curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &status);
      response_.status = static_cast<int>(status);
      return streaming() ? request_.stream("") : absl::OkStatus();
    }
    if (absl::StartsWith(line, "HTTP/")) response_.headers.clear();
    const std::pair<absl::string_view, absl::string_view> header =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    response_.headers.emplace(absl::AsciiStrToLower(header.first),
                              absl::StripAsciiWhitespace(header.second));
    return absl::OkStatus();
  }

  absl::Status OnBody(absl::string_view piece) {
    if (streaming()) return request_.stream(piece);
    if (response_.body.size() + piece.size() > request_.max_response_bytes) {
      return TooLarge(request_.max_response_bytes);
    }
    response_.body.append(piece.data(), piece.size());
    return absl::OkStatus();
  }

  CURL* handle_;
  const Request& request_;
  List headers_{nullptr, curl_slist_free_all};
  List connect_to_{nullptr, curl_slist_free_all};
  Response response_;
  size_t header_bytes_ = 0;
  absl::Status failure_;
};

}  // namespace

std::string& Headers::operator[](const std::string& name) {
  const auto [first, end] = equal_range(name);
  return (first != end ? first : emplace(name, ""))->second;
}

absl::string_view Response::Header(const std::string& name) const {
  const auto found = headers.lower_bound(name);
  return found != headers.end() && found->first == name ? found->second : absl::string_view();
}

std::optional<absl::Duration> Response::RetryAfter(absl::Time now) const {
  const absl::string_view text = Header("retry-after");
  if (uint32_t seconds = 0; absl::SimpleAtoi(text, &seconds)) return absl::Seconds(seconds);
  absl::Time date;
  if (!absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", text, &date, nullptr)) return std::nullopt;
  return std::max(date - now, absl::ZeroDuration());
}

Client::Client() {
  [[maybe_unused]] static const CURLcode initialized = curl_global_init(CURL_GLOBAL_DEFAULT);
}

Client::~Client() {
  for (void* handle : idle_handles_) curl_easy_cleanup(handle);
}

absl::StatusOr<Response> Client::Send(const Request& request) {
  CURL* handle = nullptr;
  if (const MutexLock lock(mutex_); !idle_handles_.empty()) {
    handle = idle_handles_.back();
    idle_handles_.pop_back();
  }
  if (handle == nullptr) handle = curl_easy_init();
  if (handle == nullptr) return absl::InternalError("libcurl could not start");

  absl::StatusOr<Response> response = Transfer(handle, request).Perform();
  curl_easy_reset(handle);
  const MutexLock lock(mutex_);
  idle_handles_.push_back(handle);
  return response;
}

}  // namespace nodefit::net
