#pragma once

#include <any>
#include <functional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace nodefit::http {

struct Response {
  void SetText(int code, absl::string_view text) {
    status = code;
    content_type = "text/plain; charset=utf-8";
    body.assign(text.data(), text.size()).append("\n");
  }

  int status = 200;
  const char* content_type = "application/json";
  // Holds the connection's previous reply, so that its memory is used again. Handlers replace it.
  std::string body;
};

// One request and its reply.
class Exchange {
 public:
  virtual ~Exchange() = default;

  // Has the reply withheld, and Handle() called again once the returned function is called or
  // `timeout` has passed. Meanwhile the thread serves others. The function is thread-safe and may
  // be called at any time, even after the server is gone.
  virtual std::function<void()> Suspend(absl::Duration timeout) = 0;
  // Has `fill` make the reply on a thread apart from the workers.
  virtual void Offload(std::function<void(Response&)> fill) = 0;

  absl::string_view method;
  absl::string_view path;  // Without the query.
  absl::string_view body;
  absl::Time received;   // By SteadyNow().
  bool resumed = false;  // Whether it has been suspended before.
  std::any notes;  // Empty at first. What a handler puts here is still there when it is resumed.
  Response response;
};

// Each worker thread has its own, so a handler needs no lock for its own state.
class Handler {
 public:
  virtual ~Handler() = default;

  virtual void Handle(Exchange& exchange) = 0;
  // Called about every 50 ms, so that an idle handler can let go of what has become old.
  virtual void Tick() {}
};

}  // namespace nodefit::http
