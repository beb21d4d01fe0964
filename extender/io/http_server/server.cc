// The only file that includes Beast and Asio, which are slow to compile.

#include "extender/io/http_server/server.h"

// Asio 1.81 uses std::exchange without including its header.
#include <utility>

#include <atomic>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <optional>
#include <set>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "extender/io/http_server/receive_buffer.h"
#include "extender/io/system/log.h"
#include "extender/io/system/pacing.h"
#include "matcher/base/mutex.h"

namespace nodefit::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using Parser = beast::http::request_parser<beast::http::string_body>;

constexpr size_t kMaxHeaderBytes = size_t{64} << 10;

// Ends a connection with a reply. `limit` names the limit that was passed, if one was.
struct Refusal {
  int status;
  std::string text;
  const char* limit = nullptr;
};

// What the workers of one server share.
struct Shared {
  explicit Shared(ServerOptions given)
      : options(std::move(given)), budget(options.limits.in_flight_bytes) {}

  const ServerOptions options;
  MemoryBudget budget;
  std::atomic<size_t> connections = 0;
  std::atomic<bool> draining = false;
  std::atomic<bool> closing_idle = false;  // Set once a drain's grace is over.
  asio::thread_pool side_thread{1};
};

class Connection;

struct Worker {
  std::unique_ptr<Handler> handler;
  std::set<Connection*> connections;
  // The memory of the last large request and of its reply. The next sweep frees both.
  Block spare_input;
  std::string spare_reply;
  asio::io_context events{1};
  std::thread thread;
};

// Lets any thread end a connection's wait, for as long as that wait lasts.
struct Resumer {
  void Resume() {
    const MutexLock lock(mutex);
    if (wake) std::exchange(wake, nullptr)();
  }

  Mutex mutex;
  std::function<void()> wake ABSL_GUARDED_BY(mutex);
};

class Connection : public Exchange {
 public:
  Connection(tcp::socket socket, Worker& worker, Shared& shared)
      : socket_(std::move(socket)),
        worker_(worker),
        shared_(shared),
        limits_(shared.options.limits),
        input_(shared.budget, worker.spare_input),
        pause_(std::make_shared<asio::steady_timer>(worker.events)) {
    worker_.connections.insert(this);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override {
    ForgetResumer();
    worker_.connections.erase(this);
    --shared_.connections;
  }

  // Throws when the peer goes away.
  awaitable<void> Serve(bool admitted) {
    socket_.set_option(tcp::no_delay(true));
    Allow(admitted ? limits_.transfer_timeout : absl::Seconds(1));
    if (shared_.options.tls != nullptr) co_await Handshake();
    std::optional<Refusal> refusal;
    if (!admitted) {
      refusal = {503, absl::StrCat("over the limit of ", limits_.connections, " connections"),
                 "connections"};
    }
    for (bool keep_alive = true; keep_alive && !refusal;) {
      try {
        keep_alive = co_await ServeOne();
      } catch (Refusal& thrown) {
        refusal = std::move(thrown);
      }
    }
    if (refusal) co_await Refuse(*refusal);
  }

  // One timer for each worker calls this, which spares every request a timer of its own.
  void CloseIfExpired(absl::Time now) {
    boost::system::error_code ignored;
    const bool drained = shared_.closing_idle && idle_ && socket_.available(ignored) == 0;
    if (now >= deadline_ && socket_.is_open() && !refusing_ && shared_.options.on_limit) {
      shared_.options.on_limit(idle_ ? "idle_time" : "transfer_time");
    }
    if (now >= deadline_ || drained) socket_.close(ignored);
  }

  std::function<void()> Suspend(absl::Duration timeout) override {
    pause_->expires_after(absl::ToChronoMicroseconds(timeout));
    resumer_ = std::make_shared<Resumer>();
    const MutexLock lock(resumer_->mutex);
    resumer_->wake = [this, resumer = std::weak_ptr(resumer_)] {
      asio::post(worker_.events, [resumer, pause = std::weak_ptr(pause_)] {
        const std::shared_ptr<asio::steady_timer> timer = pause.lock();
        const std::shared_ptr<Resumer> current = resumer.lock();
        if (timer != nullptr && current != nullptr) timer->cancel();
      });
    };
    return [resumer = std::weak_ptr(resumer_)] {
      if (const std::shared_ptr<Resumer> alive = resumer.lock()) alive->Resume();
    };
  }

  void Offload(std::function<void(Response&)> fill) override {
    offloaded_ = std::make_shared<Offloaded>();
    asio::post(shared_.side_thread, [fill = std::move(fill), result = offloaded_,
                                     resume = Suspend(limits_.transfer_timeout)] {
      fill(result->response);
      result->done = true;
      resume();
    });
  }

 private:
  struct Offloaded {
    Response response;
    std::atomic<bool> done = false;
  };

  void Allow(absl::Duration time) { deadline_ = SteadyNow() + time; }

  void ForgetResumer() {
    if (const std::shared_ptr<Resumer> resumer = std::exchange(resumer_, nullptr)) {
      const MutexLock lock(resumer->mutex);
      resumer->wake = nullptr;
    }
  }

  awaitable<void> Handshake() {
    const std::shared_ptr<SSL_CTX> native = shared_.options.tls->context();
    SSL_CTX_up_ref(native.get());
    tls_.emplace(socket_, tls_context_.emplace(native.get()));
    boost::system::error_code error;
    co_await tls_->async_handshake(asio::ssl::stream_base::server,
                                   asio::redirect_error(use_awaitable, error));
    if (!error) co_return;
    if (error.category() == asio::error::get_ssl_category()) {
      Log(LogLevel::kWarning, "a TLS handshake failed", {{"error", error.message()}});
    }
    throw boost::system::system_error(error);
  }

  // Reads something. `expected` is how many bytes the buffer will hold in the end, if known.
  awaitable<void> Receive(size_t expected = 0) {
    if (!input_.MakeRoom(expected)) {
      throw Refusal{503,
                    absl::StrCat("the requests in flight exceed the limit of ",
                                 limits_.in_flight_bytes >> 20, " MiB"),
                    "in_flight_bytes"};
    }
    const asio::mutable_buffer room(input_.room(), input_.room_size());
    if (tls_) {
      input_.Commit(co_await tls_->async_read_some(room, use_awaitable));
    } else {
      input_.Commit(co_await socket_.async_read_some(room, use_awaitable));
    }
  }

  awaitable<void> Send(absl::string_view head, absl::string_view rest = "") {
    const std::array<asio::const_buffer, 2> parts = {asio::buffer(head.data(), head.size()),
                                                     asio::buffer(rest.data(), rest.size())};
    // Asio's default would write 64 KiB at a time.
    const auto all_at_once = [](const boost::system::error_code& error, size_t /*written*/) {
      return error ? 0 : std::numeric_limits<size_t>::max();
    };
    if (tls_) {
      co_await asio::async_write(*tls_, parts, all_at_once, use_awaitable);
    } else {
      co_await asio::async_write(socket_, parts, all_at_once, use_awaitable);
    }
  }

  // Gives the parser what has arrived, and returns whether it could use any.
  bool Feed(Parser& parser) {
    if (input_.bytes().empty()) return false;
    boost::system::error_code error;
    const size_t used =
        parser.put(asio::buffer(input_.bytes().data(), input_.bytes().size()), error);
    input_.Consume(used);
    if (error == beast::http::error::body_limit) {
      throw Refusal{413,
                    absl::StrCat("the request is larger than the limit of ",
                                 limits_.request_bytes >> 20, " MiB"),
                    "request_bytes"};
    }
    if (error == beast::http::error::header_limit) {
      throw Refusal{431, "the headers are larger than the limit of 64 KiB", "header_bytes"};
    }
    if (error && error != beast::http::error::need_more) {
      throw Refusal{400, "malformed HTTP request: " + error.message()};
    }
    return used != 0;
  }

  // Sets `body`, and returns how many bytes of the buffer it takes.
  awaitable<size_t> ReceiveBody(Parser& parser) {
    if (beast::iequals(parser.get()[beast::http::field::expect], "100-continue")) {
      co_await Send("HTTP/1.1 100 Continue\r\n\r\n");
    }
    if (parser.chunked()) {
      while (!parser.is_done()) {
        if (!Feed(parser)) co_await Receive();
        input_.HoldElsewhere(parser.get().body().size());
      }
      body = parser.get().body();
      co_return 0;
    }
    // A body of known length is read straight into the buffer, and used where it lies.
    const size_t length = parser.content_length().value_or(0);
    while (input_.bytes().size() < length) co_await Receive(length);
    body = input_.bytes().substr(0, length);
    co_return length;
  }

  awaitable<void> Dispatch() {
    response.status = 200;
    response.content_type = "application/json";
    received = SteadyNow();
    notes.reset();
    for (resumed = false;; resumed = true) {
      worker_.handler->Handle(*this);
      if (resumer_ == nullptr) co_return;
      boost::system::error_code resumed_early;
      co_await pause_->async_wait(asio::redirect_error(use_awaitable, resumed_early));
      ForgetResumer();
      if (const std::shared_ptr<Offloaded> result = std::exchange(offloaded_, nullptr)) {
        if (!result->done) throw Refusal{503, "the server is too busy"};
        response = std::move(result->response);
        co_return;
      }
    }
  }

  awaitable<void> Reply(bool keep_alive) {
    const beast::string_view phrase =
        beast::http::obsolete_reason(beast::http::int_to_status(response.status));
    head_.clear();
    absl::StrAppend(
        &head_, "HTTP/1.1 ", response.status, " ", absl::string_view(phrase.data(), phrase.size()),
        "\r\nContent-Type: ", response.content_type, "\r\nContent-Length: ", response.body.size(),
        keep_alive ? "\r\nConnection: keep-alive" : "\r\nConnection: close", "\r\n\r\n");
    Allow(limits_.transfer_timeout);
    co_await Send(head_, method == "HEAD" ? absl::string_view() : response.body);
  }

  // Returns whether the connection stays open.
  awaitable<bool> ServeOne() {
    method = {};
    if (input_.bytes().empty()) {
      Allow(limits_.idle_timeout);
      idle_ = true;
      co_await Receive();
      idle_ = false;
    }
    Allow(limits_.transfer_timeout);
    Parser parser;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(limits_.request_bytes);
    while (!parser.is_header_done()) {
      if (!Feed(parser)) co_await Receive();
    }
    const size_t body_size = co_await ReceiveBody(parser);
    const beast::string_view verb = parser.get().method_string();
    const beast::string_view target = parser.get().target();
    method = {verb.data(), verb.size()};
    path = {target.data(), std::min(target.size(), target.find('?'))};
    if (body_size > ReceiveBuffer::kKeptBytes)
      response.body = std::exchange(worker_.spare_reply, {});
    co_await Dispatch();
    const bool keep_alive = parser.keep_alive() && !shared_.draining;
    co_await Reply(keep_alive);
    input_.Consume(body_size);
    input_.Shrink();
    if (response.body.capacity() > ReceiveBuffer::kKeptBytes) {
      std::string large = std::move(response.body);
      response.body.clear();
      if (large.capacity() <= ReceiveBuffer::kMaxSpareBytes) worker_.spare_reply = std::move(large);
    }
    co_return keep_alive;
  }

  awaitable<void> Refuse(const Refusal& refusal) {
    refusing_ = true;
    if (refusal.limit != nullptr && shared_.options.on_limit) {
      shared_.options.on_limit(refusal.limit);
    }
    method = {};
    response.SetText(refusal.status, refusal.text);
    input_.Consume(input_.bytes().size());
    input_.Shrink();
    co_await Reply(/*keep_alive=*/false);
    // Closing with unread input would reset the connection, and the client might lose the reply.
    socket_.shutdown(tcp::socket::shutdown_send);
    Allow(absl::Seconds(1));
    while (true) {
      co_await Receive();
      input_.Consume(input_.bytes().size());
    }
  }

  tcp::socket socket_;
  Worker& worker_;
  Shared& shared_;
  const Limits& limits_;
  std::optional<asio::ssl::context> tls_context_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  ReceiveBuffer input_;
  std::string head_;
  absl::Time deadline_ = absl::InfiniteFuture();
  bool idle_ = false;
  bool refusing_ = false;
  std::shared_ptr<asio::steady_timer> pause_;
  std::shared_ptr<Resumer> resumer_;  // Set while the exchange is suspended.
  std::shared_ptr<Offloaded> offloaded_;
};

awaitable<void> RunConnection(tcp::socket socket, Worker& worker, Shared& shared, bool admitted) {
  Connection connection(std::move(socket), worker, shared);
  try {
    co_await connection.Serve(admitted);
  } catch (const boost::system::system_error&) {
    // The peer has gone, or its time is up.
  } catch (const std::exception& error) {
    Log(LogLevel::kError, "a request failed", {{"error", error.what()}});
  }
}

void Sweep(Worker& worker) {
  const absl::Time now = SteadyNow();
  for (Connection* connection : worker.connections) connection->CloseIfExpired(now);
  worker.spare_input = {};
  std::string().swap(worker.spare_reply);
}

awaitable<void> TickForever(Worker& worker) {
  constexpr unsigned kTicksPerSecond = 20;
  asio::steady_timer timer(worker.events);
  for (unsigned tick = 1;; ++tick) {
    timer.expires_after(std::chrono::milliseconds(1000 / kTicksPerSecond));
    co_await timer.async_wait(use_awaitable);
    if (tick % kTicksPerSecond == 0) Sweep(worker);
    worker.handler->Tick();
  }
}

class BeastServer : public Server {
 public:
  explicit BeastServer(ServerOptions options)
      : shared_(std::move(options)),
        workers_(shared_.options.workers),
        acceptor_(workers_[0].events) {}

  // NOLINTNEXTLINE(bugprone-exception-escape): if the workers cannot be stopped, terminate.
  ~BeastServer() override {
    if (!workers_[0].thread.joinable()) return;
    shared_.draining = true;
    asio::post(workers_[0].events, [this] {
      boost::system::error_code ignored;
      acceptor_.close(ignored);
    });
    const absl::Time deadline = SteadyNow() + shared_.options.limits.drain_timeout;
    const absl::Time grace_end = SteadyNow() + shared_.options.limits.drain_grace;
    do {
      shared_.closing_idle = SteadyNow() >= grace_end;
      for (Worker& worker : workers_) asio::post(worker.events, [&worker] { Sweep(worker); });
      absl::SleepFor(absl::Milliseconds(10));
    } while (shared_.connections != 0 && SteadyNow() < deadline);
    for (Worker& worker : workers_) worker.events.stop();
    for (Worker& worker : workers_) worker.thread.join();
    shared_.side_thread.stop();
    shared_.side_thread.join();
  }

  // Throws if the address cannot be had.
  void Start(const std::string& host, uint16_t port) {
    tcp::endpoint wanted(tcp::v6(), port);  // Every address of both families.
    if (!host.empty()) {
      wanted =
          tcp::resolver(workers_[0].events).resolve(host, std::to_string(port)).begin()->endpoint();
    }
    boost::system::error_code no_ipv6;
    acceptor_.open(wanted.protocol(), no_ipv6);
    if (no_ipv6) {
      if (host.empty()) wanted = {tcp::v4(), port};
      acceptor_.open(wanted.protocol());
    } else if (host.empty()) {
      acceptor_.set_option(asio::ip::v6_only(false));
    }
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    acceptor_.bind(wanted);
    acceptor_.listen();
    endpoint_ = acceptor_.local_endpoint();
    asio::co_spawn(workers_[0].events, AcceptUntilClosed(), asio::detached);
    for (Worker& worker : workers_) worker.handler = shared_.options.make_handler();
    for (Worker& worker : workers_) {
      asio::co_spawn(worker.events, TickForever(worker), asio::detached);
      worker.thread = std::thread([&worker] { worker.events.run(); });
    }
  }

  std::string address() const override {
    const std::string host = endpoint_.address().to_string();
    return absl::StrCat(endpoint_.address().is_v6() ? "[" + host + "]" : host, ":",
                        endpoint_.port());
  }
  bool is_loopback() const override { return endpoint_.address().is_loopback(); }

 private:
  awaitable<void> AcceptUntilClosed() {
    constexpr size_t kRefusedPolitely = 64;  // Beyond these, connections are just closed.
    asio::steady_timer pause(workers_[0].events);
    for (size_t turn = 0; acceptor_.is_open(); ++turn) {
      Worker& worker = workers_[turn % workers_.size()];
      tcp::socket socket(worker.events);
      boost::system::error_code error;
      co_await acceptor_.async_accept(socket, asio::redirect_error(use_awaitable, error));
      if (error) {  // Out of file descriptors, most likely.
        pause.expires_after(std::chrono::milliseconds(50));
        co_await pause.async_wait(use_awaitable);
        continue;
      }
      const size_t limit = shared_.options.limits.connections;
      if (shared_.connections >= limit + kRefusedPolitely) continue;
      const bool admitted = ++shared_.connections <= limit;
      asio::co_spawn(worker.events, RunConnection(std::move(socket), worker, shared_, admitted),
                     asio::detached);
    }
  }

  Shared shared_;
  std::vector<Worker> workers_;
  tcp::acceptor acceptor_;
  tcp::endpoint endpoint_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Listen(ServerOptions options) {
  const std::string address = options.address;
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port > UINT16_MAX) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot listen on ", address, ": expected HOST:PORT"));
  }
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  try {
    auto server = std::make_unique<BeastServer>(std::move(options));
    server->Start(host, port);
    return server;
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", address, ": ", error.code().message()));
  }
}

}  // namespace nodefit::http
