#include "driver.h"

#include <condition_variable>
#include <unistd.h>

namespace standin {

static auto &changed = *new std::condition_variable;
static auto &handles = *new std::map<const Handle *, Handle::Kind>;

void wait_until(const std::function<bool()> &condition) {
  std::unique_lock lock(driver_mutex, std::adopt_lock);
  changed.wait(lock, std::cref(condition));
  lock.release();
}

void announce_change() { changed.notify_all(); }

void add_handle(Handle *handle, Handle::Kind kind) { handles[handle] = kind; }
void remove_handle(Handle *handle) { handles.erase(handle); }

void remove_handles(Context *context) {
  std::erase_if(handles, [=](auto &entry) { return entry.first->context == context; });
}

bool is_handle(const Handle *handle, Handle::Kind kind) {
  auto found = handles.find(handle);
  return found != handles.end() && found->second == kind;
}

Context &current_context() {
  require(!context_stack.empty(), ERROR_INVALID_CONTEXT);
  require(context_stack.back()->references, ERROR_CONTEXT_IS_DESTROYED);
  return *context_stack.back();
}

static void fail_if_asked(const std::string &name) {
  auto failure = settings().failures.find(name.substr(0, name.find(' ')));
  if (failure == settings().failures.end()) return;
  auto result = Result(failure->second);
  if (is_sticky(result) && !context_stack.empty()) context_stack.back()->error = result;
  throw result;
}

Result run_call(const std::string &name, int demands, void (*run)(void *), void *body) try {
  log(name);
  // CUDA does not survive a fork, and nor may the mutex.
  if (initialised_in && initialised_in != getpid()) return ERROR_NOT_INITIALIZED;
  std::lock_guard lock(driver_mutex);
  require(!in_callback, ERROR_NOT_PERMITTED);
  fail_if_asked(name);
  require(demands < 1 || initialised_in, ERROR_NOT_INITIALIZED);
  if (demands == 2) {
    Context &context = current_context();
    wait_until([&] { return !context.locked; });
    if (context.error && name.find("Synchronize") != name.npos) context.deliver_output();
    context.check();
  }
  run(body);
  return SUCCESS;
} catch (Result result) {
  return result;
}

API cuGetErrorName(int result, const char **name) {
#define X(code, symbol) result == code ? "CUDA_" #symbol:
  return name && (*name = RESULTS(X) nullptr) ? SUCCESS : ERROR_INVALID_VALUE;
#undef X
}

API cuGetErrorString(int result, const char **description) {
  return cuGetErrorName(result, description);
}

} // namespace standin
