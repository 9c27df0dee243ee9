/* Pump and Channel: the crossing between Python and the core. */
#include "call.h"

#include <structmember.h>

PyObject *ProtocolError;

static uint64_t nanoseconds(double seconds) { return seconds > 0 ? (uint64_t)(seconds * 1e9) : 0; }

/* Channel. Its pump holds a reference from `join` until `leave`. */

static PyObject *Channel_unfinished(PyObject *self, PyObject *Py_UNUSED(none)) {
  const struct channel *channel = &((ChannelObject *)self)->core;
  PyObject *list = PyList_New(0);
  for (uint32_t i = 0; list && channel->pump && i < channel->port_count; i++) {
    const struct port *port = channel->ports + i;
    if (port->state != PORT_PACKET && port->state != PORT_RECV_STRINGS &&
        port->state != PORT_SEND_STRINGS)
      continue;
    PyObject *item = Py_BuildValue("II", i, port->opcode);
    if (!item || PyList_Append(list, item)) Py_CLEAR(list);
    Py_XDECREF(item);
  }
  return list;
}

static PyTypeObject ChannelType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "rpcd.wire.pump.Channel",
    .tp_basicsize = sizeof(ChannelObject),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_methods = (PyMethodDef[]){{"unfinished", Channel_unfinished, METH_NOARGS, NULL}, {0}},
};

static void close_channel(ChannelObject *channel) {
  for (uint32_t i = 0; i < channel->core.port_count; i++)
    if (channel->core.ports[i].call) call_discard(call_detach(channel->core.ports + i));
  pump_leave(&channel->core);
  PyBuffer_Release(&channel->memory);
  Py_CLEAR(channel->handlers);
  Py_CLEAR(channel->fallback);
  Py_CLEAR(channel->on_error);
  Py_DECREF(channel);
}

/* Pump. */

typedef struct {
  PyObject_HEAD
  struct pump core;
  bool in_use; /* `run` or `wait` is in progress, so the channels must stay as they are */
} PumpObject;

static struct pump *idle_core(PyObject *self) {
  if (!((PumpObject *)self)->in_use) return &((PumpObject *)self)->core;
  PyErr_SetString(PyExc_RuntimeError, "the pump is in use");
  return NULL;
}

static PyObject *Pump_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  int doorbell;
  if (!PyArg_ParseTuple(args, "i", &doorbell)) return NULL;
  PumpObject *pump = (PumpObject *)type->tp_alloc(type, 0);
  if (pump) pump->core.doorbell = doorbell;
  return (PyObject *)pump;
}

static void Pump_dealloc(PyObject *self) {
  struct pump *pump = &((PumpObject *)self)->core;
  while (pump->channels) close_channel(channel_object(pump->channels));
  Py_TYPE(self)->tp_free(self);
}

/* The region that the attribute `name` of `offsets` points to, if it fits in `memory`. */
static void *region(const Py_buffer *memory, PyObject *offsets, const char *name, size_t size,
                    size_t alignment) {
  PyObject *value = PyObject_GetAttrString(offsets, name);
  if (!value) return NULL;
  size_t offset = PyLong_AsSize_t(value), length = (size_t)memory->len;
  Py_DECREF(value);
  if (offset <= length && size <= length - offset && offset % alignment == 0)
    return (char *)memory->buf + offset;
  return PyErr_Format(PyExc_ValueError, "%s does not fit in the channel's memory", name);
}

static bool find_regions(struct channel *core, const Py_buffer *memory, PyObject *offsets) {
  size_t ports = core->port_count, lanes = core->lane_count;
  if (!ports || !lanes || lanes > 64) {
    PyErr_SetString(PyExc_ValueError, "a channel has at least one port, and 1 to 64 lanes");
    return false;
  }
  return (core->server_flags = region(memory, offsets, "server_flags", 4 * ports, 4)) &&
         (core->client_flags = region(memory, offsets, "client_flags", 4 * ports, 4)) &&
         (core->headers = region(memory, offsets, "headers", sizeof(struct header) * ports, 8)) &&
         (core->packets = region(memory, offsets, "packets", SLOT_SIZE * ports * lanes, 8)) &&
         (core->asleep = region(memory, offsets, "asleep", 4, 4));
}

static PyObject *Pump_join(PyObject *self, PyObject *args, PyObject *keywords) {
  static char *names[] = {"memory",     "offsets",  "ports",    "lanes",    "opcode_mask",
                          "max_string", "handlers", "fallback", "on_error", NULL};
  struct pump *pump = idle_core(self);
  ChannelObject *channel = pump ? (ChannelObject *)PyType_GenericAlloc(&ChannelType, 0) : NULL;
  if (!channel) return NULL;
  struct channel *core = &channel->core;
  PyObject *offsets, *handlers, *fallback, *on_error;
  unsigned long long max_string;

  if (PyArg_ParseTupleAndKeywords(args, keywords, "w*OIIIKO!OO", names, &channel->memory, &offsets,
                                  &core->port_count, &core->lane_count, &core->opcode_mask,
                                  &max_string, &PyDict_Type, &handlers, &fallback, &on_error)) {
    core->max_string = max_string;
    if (find_regions(core, &channel->memory, offsets) &&
        (pump_join(pump, core) || PyErr_NoMemory())) {
      channel->handlers = Py_NewRef(handlers);
      channel->fallback = Py_NewRef(fallback);
      channel->on_error = Py_NewRef(on_error);
      return Py_NewRef(channel);
    }
    PyBuffer_Release(&channel->memory);
  }
  Py_DECREF(channel);
  return NULL;
}

static PyObject *Pump_leave(PyObject *self, PyObject *channel) {
  struct pump *pump = idle_core(self);
  if (!pump) return NULL;
  if (!Py_IS_TYPE(channel, &ChannelType) || ((ChannelObject *)channel)->core.pump != pump)
    return PyErr_Format(PyExc_ValueError, "not a channel of this pump");
  close_channel((ChannelObject *)channel);
  Py_RETURN_NONE;
}

/* 1 when the time is up, 0 after silence, -1 with an exception. */
static int serve(struct pump *pump, uint64_t deadline, uint64_t patience) {
  enum { TURNS_PER_CLOCK = 16 };
  pump_rouse(pump);
  pump_scan(pump);
  for (;;) {
    if (pump->first) {
      for (int turn = 0; turn < TURNS_PER_CLOCK && pump->first; turn++)
        if (call_take_turn(pump_pop(pump))) return -1;
      pump->last_traffic = pump_now();
      if (pump->last_traffic >= deadline) return 1;
    } else {
      PyThreadState *thread = PyEval_SaveThread();
      bool traffic = pump_spin(pump, deadline, patience);
      PyEval_RestoreThread(thread);
      if (!pump->first) return traffic;
    }
  }
}

static PyObject *Pump_run(PyObject *self, PyObject *args) {
  struct pump *pump = idle_core(self);
  double duration, spin;
  if (!pump || !PyArg_ParseTuple(args, "dd", &duration, &spin)) return NULL;
  ((PumpObject *)self)->in_use = true;
  int busy = serve(pump, pump_now() + nanoseconds(duration), nanoseconds(spin));
  ((PumpObject *)self)->in_use = false;
  return busy < 0 ? NULL : PyBool_FromLong(busy);
}

static PyObject *Pump_scan(PyObject *self, PyObject *Py_UNUSED(none)) {
  struct pump *pump = idle_core(self);
  if (!pump) return NULL;
  pump_scan(pump);
  return PyLong_FromUnsignedLongLong(pump->queued);
}

static PyObject *Pump_doze(PyObject *self, PyObject *Py_UNUSED(none)) {
  struct pump *pump = idle_core(self);
  return pump ? PyBool_FromLong(pump_doze(pump)) : NULL;
}

static PyObject *Pump_wait(PyObject *self, PyObject *Py_UNUSED(none)) {
  struct pump *pump = idle_core(self);
  if (!pump) return NULL;
  ((PumpObject *)self)->in_use = true;
  PyThreadState *thread = PyEval_SaveThread();
  pump_wait(pump);
  PyEval_RestoreThread(thread);
  ((PumpObject *)self)->in_use = false;
  Py_RETURN_NONE;
}

static PyTypeObject PumpType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "rpcd.wire.pump.Pump",
    .tp_basicsize = sizeof(PumpObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = Pump_new,
    .tp_dealloc = Pump_dealloc,
    .tp_members =
        (PyMemberDef[]){
            {"calls", T_ULONGLONG, offsetof(PumpObject, core.calls), READONLY, NULL},
            {"turns", T_ULONGLONG, offsetof(PumpObject, core.turns), READONLY, NULL},
            {0},
        },
    .tp_methods =
        (PyMethodDef[]){
            {"join", (PyCFunction)(void (*)(void))Pump_join, METH_VARARGS | METH_KEYWORDS, NULL},
            {"leave", Pump_leave, METH_O, NULL},
            {"run", Pump_run, METH_VARARGS, NULL},
            {"scan", Pump_scan, METH_NOARGS, NULL},
            {"doze", Pump_doze, METH_NOARGS, NULL},
            {"wait", Pump_wait, METH_NOARGS, NULL},
            {0},
        },
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "rpcd.wire.pump", .m_size = -1};

PyMODINIT_FUNC PyInit_pump(void) {
  PyObject *module = PyModule_Create(&definition);
  if (!module) return NULL;
  ProtocolError = PyErr_NewException("rpcd.wire.pump.ProtocolError", NULL, NULL);
  if (PyModule_AddObjectRef(module, "ProtocolError", ProtocolError) ||
      PyModule_AddType(module, &PumpType) || PyModule_AddType(module, &ChannelType) ||
      PyModule_AddType(module, &PortType))
    Py_CLEAR(module);
  return module;
}
