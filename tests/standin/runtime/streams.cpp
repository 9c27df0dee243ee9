// Streams, and the threads that do their work.
#include "driver.h"

#include <csignal>
#include <pthread.h>

namespace standin {

bool Mark::reached() const { return !queue || queue->finished >= count; }

// A queue has a thread for as long as it has work.
static void *drain(void *argument) {
  auto &stream = *static_cast<Stream *>(argument);
  Context &context = *stream.context;
  Queue &queue = *stream.queue;
  in_callback = true;
  std::lock_guard lock(driver_mutex);
  for (; !queue.pending.empty(); announce_change()) {
    Work &work = queue.pending.front();
    for (Mark mark : work.after) wait_until([=] { return mark.reached(); });
    if (!context.error || work.kind == Work::Callback) {
      Unlocked unlocked;
      work.run();
    }
    context.kernels -= work.kind == Work::Kernel;
    queue.pending.pop_front();
    queue.finished++;
  }
  return nullptr;
}

static void start_draining(Stream &stream) {
  sigset_t all, before; // The application's signals are not for this thread.
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  int failed = pthread_create(&thread, nullptr, drain, &stream);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  require(!failed, ERROR_OPERATING_SYSTEM);
  pthread_detach(thread);
}

void submit(Stream &stream, Work work) {
  if (stream.capture) return stream.capture->work.push_back(std::move(work));
  // The default stream and the blocking streams wait for each other.
  Context &context = *stream.context;
  Stream *legacy = context.streams[0];
  for (Stream *other : context.streams)
    if (stream.blocking && other->blocking && (&stream == legacy || other == legacy))
      work.after.push_back(other->last);
  Queue &queue = *stream.queue;
  if (queue.pending.empty()) start_draining(stream);
  context.kernels += work.kind == Work::Kernel;
  queue.pending.push_back(std::move(work));
  stream.last = {&queue, ++queue.submitted};
}

void synchronize(Context &context, Mark mark) {
  wait_until([=] { return mark.reached(); });
  context.deliver_output();
  context.check();
}

Stream *create_stream(Context &context, bool blocking) {
  Stream *stream = create<Stream>(context);
  bool shares = settings().one_queue && !context.streams.empty();
  stream->queue = shares ? context.streams[0]->queue : new Queue;
  stream->blocking = blocking;
  return context.streams.emplace_back(stream);
}

// 0 and 1 name the default stream. So does 2 here, which in CUDA is one for each thread.
Stream &stream_of(Context &context, Stream *handle) {
  if (u64(handle) <= 2) return *context.streams[0];
  require(valid(handle).context == &context, ERROR_INVALID_HANDLE);
  return *handle;
}

API cuStreamCreate(Stream **stream, u32 flags) {
  return in_context(format("cuStreamCreate %u", flags), [&](Context &context) {
    require(stream && flags <= 1);
    *stream = create_stream(context, !flags);
  });
}

API cuStreamDestroy_v2(Stream *stream) {
  return api("cuStreamDestroy", [&] {
    valid(stream).context->check();
    stream->capture = nullptr;
    remove_handle(stream);
  });
}

API cuStreamQuery(Stream *handle) {
  return in_context("cuStreamQuery", [&](Context &context) {
    Stream &stream = stream_of(context, handle);
    forbid_capture(stream);
    require(stream.last.reached(), ERROR_NOT_READY);
  });
}

API cuStreamSynchronize(Stream *handle) {
  return in_context("cuStreamSynchronize", [&](Context &context) {
    Stream &stream = stream_of(context, handle);
    forbid_capture(stream);
    if (&stream == context.streams[0]) submit(stream, {Work::Plain, [] {}});
    synchronize(context, stream.last);
  });
}

API cuLaunchHostFunc(Stream *stream, void (*function)(void *), void *data) {
  return in_context("cuLaunchHostFunc", [&](Context &context) {
    require(function);
    submit(stream_of(context, stream), {Work::Plain, [=] { function(data); }});
  });
}

API cuStreamAddCallback(Stream *handle, void (*callback)(Stream *, Result, void *), void *data,
                        u32 flags) {
  return in_context("cuStreamAddCallback", [&](Context &context) {
    require(callback && !flags);
    Stream &stream = stream_of(context, handle);
    forbid_capture(stream);
    submit(stream, {Work::Callback, [=, &context] { callback(handle, context.error, data); }});
  });
}

} // namespace standin
