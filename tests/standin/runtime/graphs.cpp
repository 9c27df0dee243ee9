// Capturing one stream's work, and replaying it.
#include "driver.h"

#include <utility>

namespace standin {

struct Executable : Handle {
  static constexpr Kind kind = Executables;
  std::vector<Work> work;
};

void forbid_capture(Stream &stream) {
  if (!stream.capture) return;
  stream.capture->invalidated = true;
  throw ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

API cuStreamBeginCapture_v2(Stream *handle, u32 mode) {
  return in_context("cuStreamBeginCapture", [&](Context &context) {
    Stream &stream = stream_of(context, handle);
    require(mode <= 2);
    require(&stream != context.streams[0], ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(!stream.capture, ERROR_ILLEGAL_STATE);
    stream.capture = create<Graph>(context);
  });
}

API cuStreamIsCapturing(Stream *handle, int *status) {
  return in_context("cuStreamIsCapturing", [&](Context &context) {
    Graph *graph = stream_of(context, handle).capture;
    output(status) = graph ? 1 + graph->invalidated : 0;
  });
}

API cuStreamEndCapture(Stream *handle, Graph **result) {
  return in_context("cuStreamEndCapture", [&](Context &context) {
    output(result) = nullptr;
    Graph *graph = std::exchange(stream_of(context, handle).capture, nullptr);
    require(graph, ERROR_ILLEGAL_STATE);
    require(!graph->invalidated, ERROR_STREAM_CAPTURE_INVALIDATED);
    *result = graph;
  });
}

API cuGraphInstantiateWithFlags(Executable **executable, Graph *graph, u64 flags) {
  return in_context("cuGraphInstantiateWithFlags", [&](Context &context) {
    require(executable && !flags && is_handle(graph, Graph::kind));
    *executable = create<Executable>(context);
    (*executable)->work = graph->work;
  });
}

API cuGraphLaunch(Executable *executable, Stream *handle) {
  return in_context("cuGraphLaunch", [&](Context &context) {
    Stream &stream = stream_of(context, handle);
    require(valid(executable).context == &context);
    for (const Work &work : executable->work) submit(stream, work);
  });
}

API cuGraphDestroy(Graph *graph) {
  return api("cuGraphDestroy", [&] { remove_handle(&valid(graph)); });
}

API cuGraphExecDestroy(Executable *executable) {
  return api("cuGraphExecDestroy", [&] { remove_handle(&valid(executable)); });
}

} // namespace standin
