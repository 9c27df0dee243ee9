// The objects behind CUDA's handles, and what every call has in common.
#pragma once
#include "regions.h"
#include "results.h"
#include "settings.h"

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <set>

#define API extern "C" Result

namespace standin {

// Guards all of the following. A call holds it throughout, except while it waits.
inline std::mutex driver_mutex;
void wait_until(const std::function<bool()> &);
void announce_change();

struct Unlocked {
  Unlocked() { driver_mutex.unlock(); }
  ~Unlocked() { driver_mutex.lock(); }
};

// No object is ever freed, so a stale handle is never taken for a new one.
struct Handle {
  enum Kind { Contexts, Modules, Kernels, Streams, Events, Graphs, Executables };
  Context *context = nullptr;
};

void add_handle(Handle *, Handle::Kind);
void remove_handle(Handle *);
void remove_handles(Context *);
bool is_handle(const Handle *, Handle::Kind);

template <typename T> T *create(Context &context) {
  T *object = new T();
  object->context = &context;
  add_handle(object, T::kind);
  return object;
}

template <typename T> T &valid(T *handle) {
  require(is_handle(handle, T::kind), ERROR_INVALID_HANDLE);
  return *handle;
}

template <typename T> T &output(T *pointer) {
  require(pointer);
  return *pointer;
}

struct Queue;

// The point in a queue up to which work had been submitted.
struct Mark {
  Queue *queue = nullptr;
  u64 count = 0;

  bool reached() const;
};

struct Work {
  enum Kind { Plain, Kernel, Callback } kind; // Only a callback runs after a fault.
  std::function<void()> run;
  std::vector<Mark> after = {};
};

struct Queue {
  std::deque<Work> pending;
  u64 submitted = 0, finished = 0;
};

struct Graph : Handle {
  static constexpr Kind kind = Graphs;
  std::vector<Work> work;
  bool invalidated;
};

struct Stream : Handle {
  static constexpr Kind kind = Streams;
  Queue *queue;
  Mark last;
  bool blocking;
  Graph *capture;
};

struct Context : Handle {
  static constexpr Kind kind = Contexts;
  int device, references, exclusive_lock;
  u32 flags;
  std::atomic<Result> error;
  u64 limits[3];
  std::vector<Stream *> streams; // the default one first
  u32 kernels;                   // launched, and not yet finished
  bool locked;                   // while a module loads, every other call waits
  std::string printed, asserted;

  void check() const { require(!error, error); }
  void wait_for_kernels();
  void wait_for_everything();
  void deliver_output();
  u64 free_memory() const;
};

enum Limit { StackSize, PrintfSize, HeapSize };

struct Module;

struct Kernel : Handle {
  static constexpr Kind kind = Kernels;
  Module *module;
  const Function *function;
};

struct Module : Handle {
  static constexpr Kind kind = Modules;
  const Image *image;
  Region *globals;
  std::vector<Kernel *> kernels;
};

Stream *create_stream(Context &, bool blocking);
Stream &stream_of(Context &, Stream *handle);
void submit(Stream &, Work);
void forbid_capture(Stream &);
void synchronize(Context &, Mark);

inline thread_local bool in_callback;
inline thread_local std::vector<Context *> context_stack;
inline int initialised_in; // the process
Context &current_context();
void check_device(int device);

// The frame of every call: logs `name` and its details, fails if asked to, and runs the body.
// Each of the three demands more: nothing, cuInit, and a current context that has not faulted.
// The body is not a std::function, which would be slow to compile so many times over.
Result run_call(const std::string &name, int demands, void (*run)(void *), void *body);

template <int Demands = 1, typename Body> Result api(const std::string &name, Body body) {
  return run_call(name, Demands, [](void *body) { (*static_cast<Body *>(body))(); }, &body);
}

template <typename Body> Result any_time(const std::string &name, Body body) {
  return api<0>(name, body);
}

template <typename Body> Result in_context(const std::string &name, Body body) {
  return api<2>(name, [&] { body(current_context()); });
}

} // namespace standin
