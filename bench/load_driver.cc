#include "bench/load_driver.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <memory>
#include <stdexcept>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "bench/wire.h"
#include "extender/io/http_server/server.h"

namespace nodefit::bench {
namespace {

using Clock = std::chrono::steady_clock;

// A load's call with that Pod and that number, ready to be sent.
class Request {
 public:
  Request(const Load& load, size_t pod, size_t number)
      : rest_(load.node_lists[number % load.node_lists.size()]),
        head_(HttpHead(absl::StrCat("POST /", load.verb, " HTTP/1.1"),
                       load.pods[pod].size() + rest_.size()) +
              load.pods[pod]) {}

  // Returns the size of the reply's body.
  size_t Post(Wire& wire) const {
    wire.Send(head_, rest_);
    const Wire::Message reply = wire.Receive();
    if (!absl::StrContains(reply.first_line, " 200 ")) {
      throw std::runtime_error(absl::StrCat(reply.first_line, ": ", reply.body.substr(0, 500)));
    }
    return reply.body.size();
  }

 private:
  absl::string_view rest_;
  std::string head_;
};

// Sleeping alone would be late by tens of microseconds, which would flatter the ratio.
void WaitUntil(Clock::time_point time) {
  std::this_thread::sleep_until(time - std::chrono::microseconds(300));
  while (Clock::now() < time) {
  }
}

double MicrosecondsSince(Clock::time_point time) {
  return std::chrono::duration<double, std::micro>(Clock::now() - time).count();
}

Clock::duration Interval(const Load& load) {
  return std::chrono::nanoseconds(std::llround(1e9 / load.per_second));
}

// The reply of both floors: as many bytes as nodefit's had.
struct Filler {
  absl::string_view reply() const { return {bytes.data(), size}; }

  std::string bytes;
  std::atomic<size_t> size = 0;
};

class FloorServer {
 public:
  explicit FloorServer(const Filler& filler)
      : thread_([this, &filler] {
          try {
            Wire wire(listener_.Accept());
            while (true) {
              wire.Receive();
              wire.Send(HttpHead("HTTP/1.1 200 OK", filler.size), filler.reply());
            }
          } catch (const std::exception&) {
            // The one client has finished.
          }
        }) {}

  const std::string& address() const { return listener_.address(); }

 private:
  Listener listener_;
  std::jthread thread_;
};

class EmptyHandler : public http::Handler {
 public:
  explicit EmptyHandler(const Filler& filler) : filler_(filler) {}
  void Handle(http::Exchange& exchange) override { exchange.response.body.resize(filler_.size); }

 private:
  const Filler& filler_;
};

// One of the things that a run compares.
struct Side {
  const char* name;
  Wire& wire;
  size_t pod_count;  // It goes through this many of the load's Pods.
};

// `prepare` is told each call's number before the call is due.
Samples Alternate(const Load& load, const std::vector<Side>& sides,
                  absl::FunctionRef<void(size_t)> prepare) {
  const auto stretch = static_cast<size_t>(std::ceil(load.per_second / 4));
  const auto calls = static_cast<size_t>(std::ceil(load.per_second * load.seconds));
  Samples samples;
  for (size_t first = 0; first < calls; first += stretch) {
    for (const Side& side : sides) {
      Clock::time_point due = Clock::now();
      for (size_t call = first; call < std::min(calls, first + stretch); ++call) {
        prepare(call);
        const Request request(load, call % side.pod_count, call);
        WaitUntil(due += Interval(load));
        request.Post(side.wire);
        const double latency = MicrosecondsSince(due);
        samples[side.name].push_back(latency);
      }
    }
  }
  return samples;
}

// Sends every Pod and every list of nodes, and returns the sizes of the replies.
std::vector<size_t> WarmUp(const Load& load, Wire& nodefit) {
  // The first call may start a look-up, and get a reply unlike the later ones.
  Request(load, 0, 0).Post(nodefit);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  std::vector<size_t> sizes(std::max(load.pods.size(), load.node_lists.size()));
  for (size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] = Request(load, i % load.pods.size(), i).Post(nodefit);
  }
  return sizes;
}

}  // namespace

Samples MeasureAgainstFloors(const Load& load) {
  Wire nodefit = Wire::Connect(load.address);
  const std::vector<size_t> sizes = WarmUp(load, nodefit);
  Filler filler{std::string(*std::max_element(sizes.begin(), sizes.end()), 'x')};
  const FloorServer floor_server(filler);
  Wire floor = Wire::Connect(floor_server.address());
  const absl::StatusOr<std::unique_ptr<http::Server>> empty_server =
      http::Server::Listen({.address = "127.0.0.1:0", .make_handler = [&filler] {
                              return std::make_unique<EmptyHandler>(filler);
                            }});
  if (!empty_server.ok()) throw std::runtime_error(empty_server.status().ToString());
  Wire server = Wire::Connect((*empty_server)->address());
  for (Wire* wire : {&floor, &server}) Request(load, 0, 0).Post(*wire);

  const size_t pods = load.pods.size();
  return Alternate(load,
                   {{"nodefit", nodefit, pods}, {"floor", floor, pods}, {"server", server, pods}},
                   [&](size_t call) { filler.size = sizes[call % sizes.size()]; });
}

Samples MeasureTurns(const Load& load) {
  Wire nodefit = Wire::Connect(load.address);
  WarmUp(load, nodefit);
  return Alternate(load, {{"turns", nodefit, load.pods.size()}, {"one", nodefit, 1}},
                   [](size_t) {});
}

Samples MeasureFirstCalls(const Load& load) {
  Wire nodefit = Wire::Connect(load.address);
  Samples samples;
  size_t call = 0;
  for (size_t pod = 0; pod < load.pods.size(); ++pod) {
    for (const char* name : {"first", "warm"}) {
      const Request request(load, pod, call++);
      const Clock::time_point due = Clock::now() + Interval(load);
      WaitUntil(due);
      request.Post(nodefit);
      const double latency = MicrosecondsSince(due);
      samples[name].push_back(latency);
    }
  }
  return samples;
}

double Percentile(std::vector<double> samples, double percent) {
  std::sort(samples.begin(), samples.end());
  const double rank = std::ceil(percent / 100 * static_cast<double>(samples.size()));
  return samples[std::clamp<size_t>(static_cast<size_t>(rank), 1, samples.size()) - 1];
}

}  // namespace nodefit::bench
