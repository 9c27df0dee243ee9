// Events: marks in a stream that can be waited for.
#include "driver.h"

namespace standin {

struct Event : Handle {
  static constexpr Kind kind = Events;
  Mark mark;
};

API cuEventCreate(Event **event, u32 flags) {
  return in_context(format("cuEventCreate %u", flags), [&](Context &context) {
    enum { DisableTiming = 2, Interprocess = 4 };
    require(event && flags < 8 && (!(flags & Interprocess) || flags & DisableTiming));
    *event = create<Event>(context);
  });
}

API cuEventDestroy_v2(Event *event) {
  return api("cuEventDestroy", [&] {
    valid(event).context->check();
    remove_handle(event);
  });
}

API cuEventRecord(Event *event, Stream *handle) {
  return in_context("cuEventRecord", [&](Context &context) {
    require(valid(event).context == &context, ERROR_INVALID_HANDLE);
    Stream &stream = stream_of(context, handle);
    require(!stream.capture, ERROR_NOT_SUPPORTED);
    submit(stream, {Work::Plain, [] {}});
    event->mark = stream.last;
  });
}

API cuEventQuery(Event *event) {
  return in_context("cuEventQuery", [&](Context &) {
    valid(event).context->check();
    require(event->mark.reached(), ERROR_NOT_READY);
  });
}

API cuEventSynchronize(Event *event) {
  return in_context("cuEventSynchronize", [&](Context &) {
    Context &context = *valid(event).context;
    synchronize(context, event->mark);
  });
}

API cuStreamWaitEvent(Stream *handle, Event *event, u32 flags) {
  return in_context("cuStreamWaitEvent", [&](Context &context) {
    require(!flags);
    submit(stream_of(context, handle), {Work::Plain, [] {}, {valid(event).mark}});
  });
}

} // namespace standin
